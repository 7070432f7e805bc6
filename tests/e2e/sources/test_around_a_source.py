"""`images`, `valuesFiles`, `whenEmpty`, SOPS, and what lies beside the documents."""

import json

import pytest

from tests.support.bystanders import repairs
from tests.support.controllers import controller, put
from tests.support.fleets import in_stages, over_secrets, reconcile_now, rollout_is, run, stage, stay
from tests.support.marks import long
from tests.support.repositories import SETTINGS, repository
from tests.support.shapes import hook, with_meta
from tests.support.virtual import virtual_fleet

MIRROR = [{"from": "docker.io", "to": "mirror.example.com/hub"}]
CIPHER = "ENC[AES256_GCM,data:abcd,iv:abcd,tag:abcd,type:str]"


def image_of(w, obj):
    return w.api.get(obj)["spec"]["template"]["spec"]["containers"][0]["image"]


def test_images_are_rewritten_in_workloads_and_hooks_and_the_rest_is_warned_of(w):
    server = w.deployment(image="nginx:1.27")
    server["spec"]["template"]["spec"]["containers"][0]["args"] = ["--helper-image=busybox:1.36", "--cache=redis:6379"]
    objects = [server, hook(w.job(image="bitnami/kubectl"), "pre-install,pre-upgrade")]
    spec = {"hooks": ["pre-install", "pre-upgrade"]}
    w.enable(w.chart(*objects, **spec))
    (warning,) = w.enable(addon := w.chart(*objects, images=MIRROR, **spec)).warnings
    assert "cannot rewrite busybox:1.36" in warning and "args[0]" in warning
    assert image_of(w, server) == "mirror.example.com/hub/library/nginx:1.27"
    assert image_of(w, w.job()) == "mirror.example.com/hub/bitnami/kubectl"
    assert w.settles(addon).warnings == (warning,)


@pytest.mark.long
def test_a_secret_that_looks_like_an_image_is_not_shown(w):
    w.api.create(w.namespace(), w.secret("values", login="user=app/canary:1"))
    source = {"secret": {"namespace": w.name, "name": "values", "key": "login"}, "targetPath": "key"}
    (warning,) = w.enable(w.chart(SETTINGS, valuesFrom=[source], images=MIRROR)).warnings
    assert "cannot rewrite (redacted) at data.key" in warning


@pytest.mark.long
def test_values_files_come_first_and_an_emptied_one_holds_prunes(w):
    (w.folder / "a.yaml").write_text("key: a\nextra: true\nlist: [{name: a}]")
    (w.folder / "b.yaml").write_text("key: b")
    w.api.create(w.namespace(), w.secret("values", name="from-secret", **{"values.yaml": "key: secret"}))
    extra = (
        "{{ if .Values.extra }}\n"
        + json.dumps(w.account("{{ (index .Values.list 0).name }}"), indent=1)
        + "\n{{ end }}"
    )
    secret = {"namespace": w.name, "name": "values"}

    def apply(*sources):
        addon = w.chart(SETTINGS, extra, state="enabled", valuesFiles=["a.yaml", "b.yaml"], valuesFrom=list(sources))
        done = w.cli("apply", "-f", w.save(addon))
        return done.stdout, w.api.get(w.config_map())["data"]["key"]

    assert apply({"secret": secret | {"key": "name"}, "targetPath": "list[0].name"})[1] == "b"
    (w.folder / "a.yaml").write_text("")
    shown, key = apply({"secret": secret})
    assert key == "secret" and "the file a.yaml" in shown and w.api.alive(w.account("from-secret"))
    (w.folder / "a.yaml").unlink()
    assert "cannot read" in apply()[0]


@pytest.mark.long
def test_values_files_and_an_overrides_images_are_part_of_a_fleets_revision(home):
    w = home
    entry = {"name": "app", "overrides": [{"selector": {"matchLabels": {"env": "prod"}}, "images": MIRROR}]}
    with repository(w) as charts, virtual_fleet(w, 2, app="enabled") as clusters:
        in_stages(w, clusters, "prod", "staging")
        charts.publish("1.0.0", w.deployment())
        (w.folder / "values.yaml").write_text("key: old")
        put(w, charts.addon("1.0.0", valuesFiles=["values.yaml"]))
        document = put(w, over_secrets(w, entry, rollout={"stages": [stage("staging"), stage("prod", approval=True)]}))
        with controller(w):
            run(clusters, "old", "old")
            (w.folder / "values.yaml").write_text("key: new")
            reconcile_now(w, document)
            rollout_is(w, document, waiting="prod approval")
        with controller(w):
            repairs(clusters[0], clusters[0].config_map())
            stay(clusters, "old", "new")
        assert [image_of(e, e.deployment()) for e in clusters] == [
            "mirror.example.com/hub/library/server:1",
            "server:1",
        ]


@pytest.mark.long
def test_an_empty_render_can_mean_not_for_this_cluster(w):
    def addon(on):
        template = "{{ if .Values.on }}\n" + json.dumps(w.config_map(), indent=1) + "\n{{ end }}"
        return w.chart(template, whenEmpty="skip", values={"on": on}, state="enabled")

    dependent = w.addon(w.account(), name="dependent", state="enabled", dependsOn=["app"])
    assert "nothing is installed" in w.settles(addon(False)).warnings[0]
    assert [each.phase for each in w.reconcile(addon(False), dependent)] == ["ready", "ready"]
    w.enable(addon(True))
    result = w.settles(addon(False))
    assert (result.phase, result.resources[0].reason, w.api.alive(w.config_map())) == ("ready", "empty", True)
    w.disable(addon(False))
    assert w.api.get(w.config_map()) is None


@pytest.mark.parametrize("how", ["file", *long("without its marks", "values", "overlay")])
def test_what_sops_has_encrypted_is_never_applied(w, how):
    w.enable(w.addon(w.secret(password="working")))
    secret = w.secret(password=CIPHER) | ({} if how == "without its marks" else {"sops": {"mac": CIPHER}})
    (w.folder / "source").mkdir()
    file = w.save({"password": CIPHER, "sops": {"mac": CIPHER}} if how == "values" else secret, name="source/a.yaml")
    (w.folder / "source" / "kustomization.yaml").write_text("resources: [a.yaml]")
    addon = w.document(
        {"kustomize": {"path": str(file.parent)}} if how == "overlay" else {"manifests": {"path": str(file)}}
    )
    result = w.attempt(
        w.chart(w.secret(password="{{ .Values.password }}"), valuesFiles=[str(file)]) if how == "values" else addon
    )
    assert result.phase == "failed" and "still encrypted by SOPS" in result.message
    assert w.data(w.secret()) == {"password": "working"}


def test_a_folder_may_hold_the_documents_sources_and_no_misspelt_document(w):
    (folder := w.folder / "addons" / "plain").mkdir(parents=True)
    w.chart_folder(SETTINGS, folder="addons/chart")
    (folder.parent / "values.yaml").write_text("kind: DaemonSet\nkey: one\nkey: two\n")
    w.save(w.account(), name="addons/plain/account.yaml")
    chart = w.document({"helm": {"chart": "chart"}}, valuesFiles=["values.yaml"])
    w.save(chart, plain := w.document({"manifests": {"path": "plain"}}, "plain"), name="addons/addons.yaml")

    def problem():
        return w.cli("plan", "-f", "addons").stderr

    assert problem() == ""
    w.save(w.account(), name="addons/stray.yaml")
    assert "stray.yaml:1: not an Addon" in problem()
    (folder.parent / "kustomization.yaml").write_text("resources: [addons.yaml, stray.yaml]")
    assert problem() == ""
    other = with_meta(plain, name="other")
    for wrong in ({"kind": "Adon"}, {"apiVersion": "addonclt.dev/v1alpha1"}, {"apiVersion": None, "kind": None}):
        w.save(other | wrong, name="addons/plain/other.yaml")
        assert "other.yaml:1" in problem(), wrong
