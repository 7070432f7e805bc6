"""Hooks as Helm has them."""

import json

import pytest

from tests.support.api import eventually
from tests.support.shapes import hook, with_meta
from tests.support.world import row

ALL = ["pre-install", "post-install", "pre-upgrade", "post-upgrade"]
PATCH = [{"patch": "- {op: add, path: /metadata/labels, value: {patched: 'yes'}}", "target": {"kind": "Job"}}]


def unnamed(obj, prefix):
    return obj | {"metadata": {"generateName": prefix, "annotations": obj["metadata"]["annotations"]}}


def started(w):
    return [name for verb, what, name in w.writes() if (verb, what) == ("patch", "jobs")]


def test_hooks_with_generated_or_random_names_run_once_for_a_revision(w):
    random = json.dumps(hook(w.job("NAME"), "post-install,post-upgrade"), indent=1).replace(
        '"name": "NAME"', '"name": "check-{{ randAlpha 8 | lower }}"'
    )
    hooks = [random, unnamed(hook(w.job(), "pre-install"), "seed-"), unnamed(hook(w.job(), "test"), "test-")]
    w.enable(w.chart(w.config_map(), *hooks, hooks=ALL))
    assert [name.partition("-")[0] for name in started(w)] == ["seed", "check"]
    w.api.delete(w.config_map())
    w.enable(w.chart(w.config_map(), *hooks, hooks=ALL))
    assert started(w) == []
    w.enable(w.chart(w.config_map(key="new"), *hooks, hooks=ALL))
    assert len(started(w)) == 1 and len(w.api.list("batch/v1", "Job", w.name)) == 2


def test_a_hook_that_never_runs_cannot_fail_a_chart_even_with_patches(w):
    broken = [
        hook(w.job("twice"), "test"),
        hook(w.job("twice", "task:2"), "pre-delete"),
        with_meta(hook(w.job(), "test"), name=None),
        hook(w.config_map("numbers", port=80), "post-upgrade"),
    ]
    assert w.enable(w.chart(w.config_map(), *broken, patches=PATCH)).phase == "ready"


def test_an_account_that_is_a_hook_and_a_plain_object_is_there_for_the_job(w):
    w.enable(w.chart(hook(w.account(), "pre-install"), w.account(), hook(w.job(), "pre-install"), hooks=ALL))
    assert [name for _, _, name in w.object_writes()] == [w.name, "runner", "task"]


def test_two_hooks_of_different_events_share_a_name(w):
    jobs = [hook(w.job(image=event), event) for event in ("pre-install", "post-install", "pre-upgrade")]

    def image():
        return w.api.get(w.job())["spec"]["template"]["spec"]["containers"][0]["image"]

    w.enable(w.chart(w.config_map(), *jobs, hooks=ALL, patches=PATCH))
    assert (len(started(w)), image()) == (2, "post-install")
    w.enable(w.chart(w.config_map(key="new"), *jobs, hooks=ALL, patches=PATCH))
    assert (len(started(w)), image(), w.api.get(w.job())["metadata"]["labels"]["patched"]) == (1, "pre-upgrade", "yes")


def test_an_object_that_becomes_a_hook_stays(w):
    w.enable(w.chart(w.account(), w.secret()))
    addon = w.chart(w.account(), hook(w.secret(), "pre-upgrade"))
    assert row(w.enable(addon), w.secret()) == "keep hook"
    w.settles(addon)
    assert w.api.alive(w.secret())


def test_a_webhook_that_is_put_back_brings_its_hook_again(w):
    job = hook(w.job("patch"), "post-install,post-upgrade", delete_policy="before-hook-creation,hook-succeeded")
    addon = w.chart(w.webhook(resources=["nothing"]), w.config_map(), job, hook(w.job(), "pre-upgrade"), hooks=ALL)
    w.enable(addon)
    w.writes()
    for gone, runs in ((w.config_map(), []), (w.webhook(), ["patch"])):
        w.api.delete(gone)
        w.enable(addon)
        assert started(w) == runs
        w.settles(addon)


def test_install_hooks_that_are_skipped_get_a_lasting_warning(w):
    addon = w.chart(w.config_map(), hook(w.job(), "post-install,post-upgrade"), hook(w.job("test"), "test"))
    for result in (w.enable(addon), w.settles(addon)):
        assert '"hooks: [post-install, post-upgrade]"' in result.warnings[0]


def test_one_crd_from_two_subcharts_is_installed_with_a_warning(w):
    addon = w.chart(w.config_map(), crds=[w.crd(), with_meta(w.crd(), labels={"from": "second"})])
    assert "twice" in w.enable(addon).warnings[0]
    assert "from" not in w.api.get(w.crd())["metadata"]["labels"]


@pytest.mark.parametrize("name", ["a", ""])
def test_a_lookup_of_a_kind_that_does_not_exist_yet_finds_nothing(w, name):
    lookup = f'lookup "{w.group}/v1" "Backup" .Release.Namespace "{name}"'
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {found: '{{ len (LOOKUP) }}'}\n"
    w.enable(w.chart(text.replace("LOOKUP", lookup), crds=[w.crd()]))
    assert w.api.get(w.config_map())["data"] == {"found": "0"}


def test_an_ingress_with_its_own_controllers_finalizer_goes_first(w):
    backend = {"defaultBackend": {"service": {"name": "a", "port": {"number": 80}}}}
    ingress = w.make("networking.k8s.io/v1", "Ingress", "own", spec=backend)
    w.enable(w.addon(ingress, w.deployment()))
    w.api.patch(ingress, {"metadata": {"finalizers": ["ingress.k8s.aws/resources"]}})
    w.attempt(w.addon(), "disabled", timeout=0)
    assert w.api.alive(w.deployment()) and not w.api.alive(ingress)
    w.api.patch(ingress, {"metadata": {"finalizers": None}})
    eventually(lambda: w.api.get(ingress) is None)
    w.disable(w.addon())
