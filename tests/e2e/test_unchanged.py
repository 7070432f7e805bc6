"""With nothing changed, nothing is rendered. Any doubt leads to the full pass."""

import shutil

import pytest

from tests.support.marks import long
from tests.support.shapes import with_meta
from tests.support.templates import SECRET
from tests.support.world import row

LOOKING = (
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: found}\n"
    'data: {{ (lookup "v1" "ConfigMap" .Release.Namespace "theirs").data | toJson }}\n'
)
VALUED = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {key: {{ .Values.key | quote }}}\n"


@pytest.fixture
def helm_runs(w, monkeypatch):
    """How often Helm has run since the last call."""
    calls = w.folder / "calls"
    w.wrap(monkeypatch, "helm", f"echo >> {calls}")

    def count():
        lines = calls.read_text().count("\n") if calls.exists() else 0
        calls.write_text("")
        return lines

    return count


def test_a_new_process_with_no_cache_needs_no_helm_even_for_generated_values(w, helm_runs, private_home):
    addon = w.chart(SECRET, w.deployment(replicas=2), w.custom(), crds=[w.crd()], state="enabled")
    w.enable(addon, wait=True)
    assert helm_runs()
    shutil.rmtree(private_home / "addonctl_cache_dir", ignore_errors=True)
    assert w.settles(addon).phase == "ready"
    assert w.cli("plan", "--check", "-f", w.save(addon)).returncode == 0
    assert helm_runs() == 0


def test_a_changed_value_is_rendered(w):
    w.enable(w.chart(VALUED, values={"key": "old"}))
    w.enable(w.chart(VALUED, values={"key": "new"}))
    assert w.api.get(w.config_map())["data"] == {"key": "new"}


@pytest.mark.parametrize("drift", ["edited", "scaled", *long("deleted", "key removed", "recreated")])
def test_drift_is_found_without_a_render(w, drift):
    addon = w.chart(w.config_map(), w.deployment(replicas=2))
    w.enable(addon)
    if drift == "scaled":
        w.api.patch(w.deployment(), {"spec": {"replicas": 5}}, "scale")
    elif drift in ("edited", "key removed"):
        w.api.patch(w.config_map(), {"data": {"key": "other" if drift == "edited" else None}})
    else:
        w.api.delete(w.config_map())
    if drift == "recreated":
        w.api.create(with_meta(w.config_map(key="other"), labels=w.marks))
    assert w.enable(addon).changed
    assert w.api.get(w.config_map())["data"] == {"key": "value"}
    assert w.api.get(w.deployment())["spec"]["replicas"] == 2


def test_a_new_api_that_the_chart_tests_for_is_noticed(w):
    text = f'{{{{ if .Capabilities.APIVersions.Has "{w.group}/v1" }}}}\n{VALUED}{{{{ end }}}}'
    addon = w.chart(w.account(), text, values={"key": "there"})
    w.enable(addon)
    w.api.create(w.crd())
    w.api.list(f"{w.group}/v1", "Backup")
    assert row(w.enable(addon), w.config_map()) == "create"


def test_a_foreign_object_that_gets_the_label_later_is_adopted(w):
    w.enable(w.chart(w.account()))
    theirs = w.api.create(w.config_map())
    addon = w.chart(w.account(), w.config_map())
    assert row(w.enable(addon), theirs) == "skip foreign"
    w.settles(addon)
    w.api.label(theirs, {"addonctl.dev/addon": "app"})
    assert row(w.enable(addon), theirs) == "adopt"


def test_a_kept_object_is_pruned_once_its_reason_has_gone(w):
    w.enable(w.chart(w.account(), w.config_map()))
    w.api.patch(w.config_map(), {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})
    addon = w.chart(w.account())
    assert row(w.enable(addon), w.config_map()) == "keep keep-policy"
    w.api.patch(w.config_map(), {"metadata": {"annotations": None}})
    w.enable(addon)
    assert w.api.get(w.config_map()) is None


def test_a_running_process_renders_a_lookup_again_only_when_what_it_read_changes(w, helm_runs):
    w.api.create(w.namespace(), w.config_map("theirs", key="old"))
    addon = w.chart(LOOKING, state="enabled")

    async def passes(cluster):
        await cluster.reconcile([addon])
        helm_runs()
        assert not (await cluster.reconcile([addon])).changed
        assert helm_runs() == 0
        w.api.patch(w.config_map("theirs"), {"data": {"key": "new"}})
        await cluster.reconcile([addon])

    w.call(passes)
    assert w.api.get(w.config_map("found"))["data"] == {"key": "new"}
