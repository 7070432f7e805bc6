"""Promise 9: removal leaves a working cluster."""

import pytest

from tests.support.api import Refused, eventually
from tests.support.shapes import version, with_meta
from tests.support.world import row


def webhook_in_force(w, probe):
    def refuses():
        try:
            w.api.call("POST", w.api.path(probe, named=False) + "?dryRun=All", with_meta(probe, name="probe"))
        except Refused as error:
            return "webhook" in str(error)
        return False

    eventually(refuses)


def test_the_order_of_installing_and_of_removal(w):
    addon = w.addon(
        w.webhook(resources=["nothing"]), w.custom(), w.deployment(), w.service(), w.cluster_role(), w.crd()
    )
    w.enable(addon)
    order = [resource for _, resource, _ in w.object_writes()]
    assert set(order[:2]) == {"namespaces", "customresourcedefinitions"}
    assert order[4:] == ["deployments", "backups", "validatingwebhookconfigurations"]
    w.disable(addon)
    order = [resource for _, resource, _ in w.object_writes()]
    assert order[:3] == ["backups", "validatingwebhookconfigurations", "deployments"]
    assert set(order[3:]) == {"services", "clusterroles"}


def test_an_aggregated_role_goes_before_its_parts_and_does_not_come_back(w):
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
    parts = [with_meta(w.cluster_role(name, rules=[rule | {"verbs": [name]}]), labels={"of": w.name}) for name in "abc"]
    whole = w.cluster_role("whole", aggregationRule={"clusterRoleSelectors": [{"matchLabels": {"of": w.name}}]})
    w.enable(addon := w.addon(*parts, whole))
    eventually(lambda: len(w.api.get(whole)["rules"] or ()) == 3)
    w.writes()
    w.disable(addon)
    assert w.object_writes()[0] == ("delete", "clusterroles", whole["metadata"]["name"])
    assert w.api.get(whole) is None


@pytest.mark.parametrize("how", ["disabled", "enabled"])
def test_the_operator_stays_until_its_resource_is_gone_and_status_says_so(w, how):
    w.enable(w.addon(w.crd(), w.deployment(), w.custom(), w.account()))
    w.api.patch(w.custom(), {"metadata": {"finalizers": ["example.com/cleanup"]}})
    # Unlisted, a resource with a finalizer would be kept from a prune.
    rest = w.addon(w.crd(), w.account(), allowDelete=[{"kind": "Backup"}] * (how == "enabled"))
    result = w.attempt(rest, how, timeout=0.3)
    assert (result.phase, result.timed_out) == ("progressing", True)
    for message in (result.message, w.status().message):
        assert f"Backup/{w.name}/nightly" in message
        assert "example.com/cleanup" in message
    assert w.api.alive(w.deployment())
    assert w.api.get(w.custom())["metadata"]["finalizers"] == ["example.com/cleanup"]
    w.writes()
    w.attempt(rest, how, timeout=0.3)
    assert w.writes() == []
    w.api.patch(w.custom(), {"metadata": {"finalizers": None}})
    assert row(w.attempt(rest, how), w.deployment()) == "delete"


def test_enabling_during_a_stuck_removal_waits_and_then_creates_again(w):
    addon = w.addon(w.config_map())
    w.enable(addon)
    old = w.api.patch(w.config_map(), {"metadata": {"finalizers": ["example.com/hold"]}})
    w.attempt(addon, "disabled", timeout=0)
    assert w.attempt(addon, timeout=0.2).timed_out
    w.api.patch(old, {"metadata": {"finalizers": None}})
    assert row(w.enable(addon), old) == "create"


def test_users_resources_that_are_left_with_a_finalizer_are_reported(w):
    addon = w.addon(w.crd(), w.deployment())
    w.enable(addon)
    w.api.create(with_meta(w.custom(), finalizers=["example.com/cleanup"]))
    assert f"Backup/{w.name}/nightly" in w.disable(addon).warnings[0]


def test_its_own_dead_webhook_goes_early(w):
    addon = w.addon(w.crd(), w.custom(), w.webhook(), w.service(), w.deployment())
    w.enable(addon)
    webhook_in_force(w, w.custom())
    w.disable(addon)
    assert w.api.get(w.custom()) is None


def test_its_own_dead_webhook_cannot_lock_the_inventory(w):
    addon = w.addon(w.webhook(group="", resources=["secrets"]), w.service())

    def attempt(state):
        return w.call(
            lambda cluster: cluster.reconcile([addon], {"app": state}, timeout=20), inventory_namespace=w.name
        )["app"]

    w.api.create(w.namespace())
    attempt("enabled")
    webhook_in_force(w, w.secret())
    assert attempt("disabled").phase == "removed"
    assert w.api.get(w.webhook()) is None


def test_someone_elses_dead_webhook_is_reported_and_left(w):
    addon = w.addon(w.crd(), w.custom())
    w.enable(addon)
    theirs = w.api.create(w.webhook(service="theirs"))
    webhook_in_force(w, w.custom())
    result = w.attempt(addon, "disabled")
    assert result.phase == "failed"
    assert f"hook.{w.group}" in result.message
    assert w.api.alive(theirs)


def test_an_update_waits_for_its_own_webhook(w):
    w.enable(w.addon(w.crd(), w.custom(), w.webhook(), w.service()))
    webhook_in_force(w, w.custom())
    result = w.attempt(w.addon(w.crd(), w.custom(a=1), w.webhook(), w.service()), timeout=0.1)
    assert (result.phase, result.timed_out) == ("progressing", True)
    assert "its own webhook" in result.message


@pytest.mark.parametrize("kind", ["webhook", "api_service"])
def test_a_run_time_extension_blocks_and_also_remove_takes_it_after_the_workloads(w, kind):
    objects = [w.service(), w.deployment()]
    w.enable(w.addon(*objects))
    made = w.api.create(getattr(w, kind)())
    unrelated = w.api.create(w.webhook("unrelated", service="another"))
    w.writes()
    result = w.attempt(w.addon(*objects), "disabled")
    assert result.phase == "blocked"
    assert made["metadata"]["name"] in result.message
    assert w.writes() == []
    w.disable(w.addon(*objects, alsoRemove=[{"kind": made["kind"]}]), timeout=90)
    assert [name for _, _, name in w.object_writes()] == ["server", made["metadata"]["name"], "server"]
    assert w.api.alive(unrelated)


def test_also_remove_needs_a_service_that_is_proven_ours(w):
    addon = w.addon(w.service(), w.deployment(), alsoRemove=[{"kind": "ValidatingWebhookConfiguration"}])
    w.enable(addon)
    made = w.api.create(w.webhook())
    w.api.label(w.service(), {"addonctl.dev/addon": None})
    w.disable(addon, timeout=90)
    assert w.api.alive(made)


def test_pruning_a_service_that_a_webhook_still_needs_blocks_unless_the_webhook_moves_too(w):
    w.enable(w.addon(w.service(), w.webhook()))
    assert w.attempt(w.addon(w.webhook())).phase == "blocked"
    assert row(w.enable(w.addon(w.service("new"), w.webhook(service="new"))), w.service()) == "delete"


@pytest.mark.parametrize("stored", [True, False])
def test_a_kept_crd_whose_resources_need_converting_blocks(w, stored):
    w.enable(w.addon(w.crd(), w.service()))
    if stored:
        w.api.create(w.custom())
    webhook = {
        "conversionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": w.name, "name": "server"}},
    }
    converting = w.crd(
        "Backup",
        version(storage=False),
        version("v2"),
        conversion={"strategy": "Webhook", "webhook": webhook},
    )
    addon = w.addon(converting, w.service())
    w.enable(addon)
    w.writes()
    result = w.attempt(addon, "disabled")
    assert result.phase == ("blocked" if stored else "removed")
    if stored:
        assert converting["metadata"]["name"] in result.message
        assert w.writes() == []
    w.api.patch(converting, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})


def test_a_dead_api_service_stops_neither_other_addons_nor_its_own_removal(w):
    broken = w.addon(w.service(), w.api_service(), name="broken")
    w.enable(broken)
    eventually(lambda: w.api.get(w.api_service())["status"].get("conditions"))
    other = w.chart(w.config_map())
    w.enable(other)
    w.disable(other)
    unreadable = w.attempt(w.addon(w.make(f"api.{w.group}/v1", "Thing", "thing"), name="user"))
    assert unreadable.phase in ("failed", "blocked")
    w.disable(broken)
    assert w.api.get(w.api_service()) is None
