"""planner/delete/services.py."""

import pytest

from addonctl.planner.observed import ApplyFeedback
from addonctl.planner.plan import Stage
from tests.support.scenes import Scene, both_ways, leave, managed, s, step_for, verdict, written
from tests.support.shapes import owned_by, version, with_meta

MAP = s.config_map()
KEEP = {"helm.sh/resource-policy": "keep"}


@both_ways
@pytest.mark.parametrize("extension", [s.webhook(), s.api_service()])
def test_a_service_that_is_still_called_blocks_unless_also_remove_takes_the_caller(how, extension):
    bystander = s.webhook("bystander", service="another")
    scene = Scene(extension, bystander).have(s.service(), s.deployment())
    rule = {"kind": extension["kind"]}
    assert verdict(leave(scene, how), extension) == "blocks needs-service"
    assert leave(scene, how, alsoRemove=[rule | {"name": "another"}]).blocked
    plan = leave(scene, how, alsoRemove=[rule])
    steps = [step_for(plan, each) for each in (s.deployment(), extension, s.service())]
    assert [each.propagation for each in steps] == ["Foreground", "Background", "Background"]
    assert steps[0].stage < steps[1].stage < steps[2].stage and steps[1].waits
    assert (verdict(plan, bystander), plan.blocked) == (None, False)
    scene.edit(extension, deletionTimestamp="now")
    assert not step_for(leave(scene, how, alsoRemove=[rule]), extension).writes
    scene.edit(s.service(), uid="new")
    assert verdict(leave(scene, how, alsoRemove=[rule]), extension) is None


def test_also_remove_does_not_override_a_keep_annotation_on_our_own_webhook():
    scene = Scene().have(s.service(), with_meta(s.webhook(), annotations=KEEP))
    plan = scene.disable(alsoRemove=[{"kind": "ValidatingWebhookConfiguration"}])
    assert plan.blocked and "ns-hook" not in written(plan)


CONVERSION = {"strategy": "Webhook", "webhook": {"clientConfig": {"service": {"namespace": "ns", "name": "server"}}}}


@pytest.mark.parametrize(
    ("stored", "resources", "service", "blocked"),
    [
        (["v1", "v2"], True, "server", True),
        (["v2"], True, "server", False),
        (["v1", "v2"], False, "server", False),
        (["v1", "v2"], True, "another", False),
    ],
)
def test_a_kept_crd_that_needs_converting(stored, resources, service, blocked):
    crd = s.crd("Backup", version(storage=False), version("v2"), conversion=CONVERSION)
    scene = Scene(crd | {"status": {"storedVersions": stored}}, *[s.custom()] * resources).have(crd, s.service(service))
    assert scene.disable().blocked is blocked


def test_a_service_goes_with_its_webhook_or_once_that_has_moved():
    scene = Scene().have(s.service(), s.webhook(), s.deployment())
    assert verdict(scene.enable(s.webhook()), s.webhook()) == "blocks needs-service"
    for plan in (scene.enable(s.service("new"), s.webhook(service="new")), scene.disable()):
        assert (plan.blocked, verdict(plan, s.service())) == (False, "delete")
        assert step_for(plan, s.deployment()).propagation == "Background"


def test_only_the_addons_own_dead_webhook_goes_early():
    both = s.webhook() | {"webhooks": s.webhook()["webhooks"] + s.webhook("alive")["webhooks"]}
    scene = Scene().have(both, s.webhook("alive"), with_meta(s.webhook("kept"), annotations=KEEP), MAP)
    scene.feedback = ApplyFeedback(dead_webhooks={f"hook.{s.group}", f"kept.{s.group}"})
    assert [step.ref.name for step in scene.disable().steps if step.stage is Stage.UNBLOCK] == ["ns-hook"]


@pytest.mark.parametrize(
    ("host", "expected"),
    [("server.ns.svc", "blocks needs-service"), ("server.ns.svcs.example", None), ("server.far.svc", None)],
)
def test_a_webhook_may_name_a_service_by_its_address(host, expected):
    theirs = s.webhook() | {"webhooks": [{"clientConfig": {"url": f"https://{host}/"}}]}
    assert verdict(Scene(theirs).have(s.service()).disable(), theirs) == expected


@pytest.mark.parametrize("managers", [[], ["converts", "labels"], ["labels"]])
def test_a_crd_that_was_made_at_run_time_is_read_if_it_may_convert(managers):
    webhook = {"clientConfig": {"service": {"namespace": "ns", "name": "server"}}}
    crd = s.crd("Backup", version(storage=False), version("v2"), conversion={"webhook": webhook})
    crd["status"] = {"storedVersions": ["v1"]}
    for name in managers:
        crd = managed(crd, name, crd if name == "converts" else {"metadata": {}})
    plan = Scene(crd, s.custom()).have(s.service()).disable()
    assert verdict(plan, crd) == (None if managers == ["labels"] else "blocks needs-service")


def test_a_rendered_crd_is_read_whoever_owns_its_conversion():
    webhook = {"clientConfig": {"service": {"namespace": "ns", "name": "server"}}}
    crd = s.crd("Backup", version(storage=False), version("v2"), conversion={"webhook": webhook})
    released = managed(crd | {"status": {"storedVersions": ["v1"]}}, "user", {"metadata": {}})
    assert verdict(Scene(released, s.custom()).have(s.service(), crd).disable(), crd) == "blocks needs-service"


@both_ways
def test_what_also_remove_matches_stays_if_it_asks_to_or_owns_a_claim(how):
    scene, rules = Scene(s.webhook()).have(s.service()), [{"kind": "ValidatingWebhookConfiguration"}]
    scene.edit(s.webhook(), annotations=KEEP)
    assert verdict(leave(scene, how, alsoRemove=rules), s.webhook()) == "blocks needs-service"
    scene.put(owned_by(s.claim(), scene.put(s.webhook())))
    assert verdict(leave(scene, how, alsoRemove=rules), s.webhook()) == "blocks cascade"


def test_also_remove_does_not_take_a_webhook_of_ours_that_stays_and_each_blocker_is_reported_once():
    scene = Scene().have(s.service(), s.webhook())
    plan = scene.enable(s.webhook(), alsoRemove=[{"kind": "ValidatingWebhookConfiguration"}])
    assert verdict(plan, s.webhook()) == "blocks needs-service"
    assert len(Scene(s.namespace(), s.webhook()).have(s.service()).disable().steps) == 2
