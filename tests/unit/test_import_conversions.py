"""What `import` makes of the objects of Helm, Flux, Argo CD and KKP."""

import base64
import hashlib
import json

import pytest

from addonctl.importing import argocd, flux, helm, kkp_applications, kustomize, names, parameters, printing
from addonctl.importing.draft import ValuesFile
from addonctl.importing.names import Pick
from addonctl.model import yamlio
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import Ref
from addonctl.model.redaction import Redactor
from addonctl.peers.argocd import APPLICATION
from addonctl.peers.flux import HELM_RELEASE, KUSTOMIZATION

COMMIT = "c0ffee" + "0" * 34
URL = "https://charts.example.com"
GIT = "https://git.example.com/shop.git"
RELEASE, OVERLAY = Ref(*HELM_RELEASE, "ops", "shop"), Ref(*KUSTOMIZATION, "ops", "shop")


def said(draft):
    return "\n".join(draft.notes)


def source(kind, revision=None, **spec):
    status = {"artifact": {"revision": revision}}
    ref = Ref("source.toolkit.fluxcd.io", kind, "ops", "origin")
    return {ref: {"metadata": {"namespace": "ops"}, "spec": spec, "status": status}}


def secret(name, namespace="ops", labels=None, **data):
    encoded = {key: base64.b64encode(text.encode()).decode() for key, text in data.items()}
    return {Ref("", "Secret", namespace, name): {"metadata": {"labels": labels}, "data": encoded}}


def release(related=None, kind="HelmRepository", chart=None, status=None, **spec):
    template = {"chart": "shop", "version": "1.0.0", "sourceRef": {"kind": kind, "name": "origin"}} | (chart or {})
    obj = {"spec": ({} if "chartRef" in spec else {"chart": {"spec": template}}) | spec, "status": status}
    return flux.convert(RELEASE, obj, source("HelmRepository", url=URL) | (related or {}), None)[0]


def overlay(related, kind="GitRepository", **spec):
    obj = {"spec": {"prune": True, "sourceRef": {"kind": kind, "name": "origin"}} | spec}
    return flux.convert(OVERLAY, obj, related, None)[0]


def application(given, status=None, logins=None, **spec):
    base = {"destination": {"namespace": "web"}, "syncPolicy": {"automated": {"prune": True}}}
    obj = {"spec": base | {"sources" if isinstance(given, list) else "source": given} | spec, "status": status}
    return argocd.convert(Ref(*APPLICATION, "argocd", "shop"), obj, logins or {})


def test_the_catalog_suggests_a_source_and_says_that_it_is_a_guess():
    record = {"info": {"status": "failed"}, "version": 3, "chart": {"metadata": {"name": "velero", "version": "8.0.0"}}}
    draft = helm.convert(helm.origin("ops", "backup"), record, None, None)
    repository = "https://vmware-tanzu.github.io/helm-charts"
    chart = {"chart": "velero", "repository": repository, "version": "8.0.0", "releaseName": "backup"}
    assert draft.sources == [{"helm": chart}]
    assert "check that this is the chart" in said(draft) and "Revision 3 of the release is failed" in said(draft)
    draft = helm.convert(helm.origin("ops", "backup"), record, "oci://me:hunter2@example.com/velero", None)
    assert draft.sources == [
        {"helm": {"chart": "oci://example.com/velero", "version": "8.0.0", "releaseName": "backup"}}
    ]
    assert "hunter2" not in said(draft)


def test_a_chart_that_is_not_the_installed_one_is_told_apart():
    templates = [{"name": "templates/a.yaml", "data": base64.b64encode(b"a").decode()}]
    record = {"chart": {"metadata": {"name": "shop", "version": "1.0.0+flux"}, "templates": templates}}
    same = {"Chart.yaml": b"{name: shop, version: 1.0.0}", "templates/a.yaml": b"a"}
    assert helm.difference(record, same) is None
    assert "templates" in helm.difference(record, same | {"templates/a.yaml": b"b"})
    assert "shop 2.0.0" in helm.difference(record, same | {"Chart.yaml": b"{name: shop, version: 2.0.0}"})


def test_a_plain_helm_release_loses_nothing_and_an_unknown_field_is_named():
    plain = release(interval="5m", install={"createNamespace": True, "replace": False})
    assert plain.sources == [{"helm": {"chart": "shop", "repository": URL, "version": "1.0.0", "releaseName": "shop"}}]
    assert plain.notes == []
    draft = release(future={"a": "hunter2"}, dependsOn=[{"name": "db", "readyExpr": "true"}], test={"enable": True})
    assert draft.notes == ["Not carried over: spec.dependsOn.readyExpr, spec.future, spec.test."]
    assert draft.depends_on == [RELEASE._replace(name="db")]
    cautious = said(release(upgrade={"crds": "Skip"}, driftDetection={"mode": "warn"}))
    assert "leaving out CRDs" in cautious and "driftDetection.mode: warn" in cautious


def test_flux_names_a_release_after_its_target_namespace_and_shortens_it():
    assert release(targetNamespace="web").sources[0]["helm"]["releaseName"] == "web-shop"
    assert release(targetNamespace="web", releaseName="own").sources[0]["helm"]["releaseName"] == "own"
    long = "n" * 50
    stored = flux.release_of(RELEASE, {"spec": {"targetNamespace": long}})
    assert stored == helm.origin("ops", f"{'n' * 40}-{hashlib.sha256(f'{long}-shop'.encode()).hexdigest()[:12]}")


def test_a_range_becomes_the_deployed_version_with_its_login_and_keys():
    history = [{"status": "failed", "chartVersion": "1.3.0"}, {"status": "deployed", "chartVersion": "1.2.0"}]
    related = source("HelmRepository", url="oci://example.com/charts", insecure=True, secretRef={"name": "login"})
    chart = {"version": "1.x", "verify": {"provider": "cosign", "secretRef": {"name": "keys"}}}
    (found,) = release(related, chart=chart, status={"history": history}).sources
    assert found["verify"] == {"secretRef": {"namespace": "ops", "name": "keys"}}
    assert found["helm"].items() >= {"version": "1.2.0", "plainHttp": True}.items()
    assert found["helm"]["secretRef"] == {"namespace": "ops", "name": "login"}
    assert "verify" in said(release(chart={"verify": {"provider": "cosign"}}))


@pytest.mark.parametrize(
    ("ref", "revision", "expected"),
    [
        ({"tag": "1.2.3_a"}, None, {"chart": "oci://example.com/shop", "version": "1.2.3+a"}),
        ({"semver": "1.x"}, "1.4.0@sha256:ab", {"chart": "oci://example.com/shop", "version": "1.4.0"}),
        ({"digest": "sha256:cd", "tag": "1.0.0"}, None, {"chart": "oci://example.com/shop@sha256:cd"}),
        (None, "latest@sha256:ab", {"chart": "oci://example.com/shop@sha256:ab"}),
    ],
)
def test_a_chart_ref_to_a_registry(ref, revision, expected):
    related = source("OCIRepository", revision, url="oci://example.com/shop", ref=ref)
    draft = release(related, chartRef={"kind": "OCIRepository", "name": "origin"})
    assert draft.sources == [{"helm": expected | {"releaseName": "shop"}}]


def test_a_chart_ref_to_a_helm_chart_in_git_keeps_its_values_files():
    chart = {"chart": "./charts/shop", "sourceRef": {"kind": "GitRepository", "name": "origin"}, "valuesFiles": ["./a"]}
    related = source("HelmChart", **chart) | source("GitRepository", url=GIT, recurseSubmodules=True)
    draft = release(related, chartRef={"kind": "HelmChart", "name": "origin"}, install={"crds": "Skip"})
    helm_source = {"chart": "charts/shop", "releaseName": "shop"}
    assert draft.sources == [{"git": {"url": GIT, "branch": "master"}, "helm": helm_source}]
    assert (draft.spec["valuesFiles"], draft.spec["crds"]) == (["a"], "external")
    assert "spec.recurseSubmodules of GitRepository/ops/origin" in said(draft) and "take the place" in said(draft)


def test_values_from_stays_a_reference_unless_flux_would_give_it_a_type():
    entry = {"kind": "Secret", "name": "s", "valuesKey": "k", "targetPath": "a.b", "optional": True}
    kept = {"secret": {"namespace": "ops", "name": "s", "key": "k"}, "targetPath": "a.b", "optional": True}
    assert release(secret("s", k="text"), valuesFrom=[entry]).spec["valuesFrom"] == [kept]
    assert release(secret("s", k="5432"), valuesFrom=[entry | {"literal": True}]).spec["valuesFrom"] == [kept]
    whole = {"kind": "Secret", "name": "s", "valuesKey": "all"}
    copied = release(secret("s", k="5432", all="{c: old, d: word}"), valuesFrom=[entry, whole], values={"c": "new"})
    assert (copied.values, copied.parameters) == ({"c": "new", "d": "word"}, [("a.b", 5432)])
    assert (copied.spec["valuesFrom"], copied.secrets) == ([], {"5432", "old", "word"})


@pytest.mark.parametrize(
    ("ref", "expected"),
    [
        ({"branch": "a", "tag": "b"}, {"tag": "b"}),
        ({"branch": "a", "commit": COMMIT}, {"commit": COMMIT}),
        ({"tag": "b", "semver": "1.x"}, {"tag": "v1.2.0"}),
        ({"semver": "1.x", "name": "refs/heads/a/b"}, {"branch": "a/b"}),
        ({"name": "refs/pull/1/head"}, {"commit": COMMIT}),
    ],
)
def test_a_git_ref_has_the_precedence_of_flux(ref, expected):
    draft = overlay(source("GitRepository", f"v1.2.0@sha1:{COMMIT}", url=GIT, ref=ref), path="./apps/")
    assert draft.sources == [
        {"git": {"url": GIT} | expected, kind: {"path": "apps"}} for kind in ("kustomize", "manifests")
    ]


def test_a_kustomization_names_what_it_loses_and_no_login():
    related = source("GitRepository", url="https://hunter2@git.example.com/shop.git")
    draft = overlay(related, prune=False, decryption={"provider": "sops"}, components=["a"], namePrefix="a-")
    assert draft.sources[0]["git"]["url"] == GIT
    assert "spec.components, spec.decryption, spec.namePrefix" in said(draft) and "prune: false" in said(draft)
    assert "hunter2" not in said(draft)
    bucket = overlay({}, kind="Bucket")
    assert bucket.sources == [] and "Bucket/ops/origin" in said(bucket)


def test_an_application_with_a_chart_in_a_registry():
    given = {
        "releaseName": "own",
        "skipCrds": True,
        "values": "ignored: true",
        "valuesObject": {"a": 1},
        "valueFiles": ["prod.yaml"],
        "parameters": [
            {"name": "n", "value": "1", "forceString": True},
            {"name": "name", "value": "$ARGOCD_APP_NAME-$$1$unknown"},
        ],
    }
    chart = {"repoURL": "example.com/charts", "chart": "shop", "targetRevision": "1.*", "helm": given}
    (draft,) = application(chart, {"sync": {"revision": "1.4.0"}})
    expected = {"chart": "shop", "repository": "oci://example.com/charts", "version": "1.4.0", "releaseName": "own"}
    assert (draft.sources, draft.values, draft.spec["crds"]) == ([{"helm": expected}], {"a": 1}, "external")
    assert (draft.files, draft.parameters) == ([ValuesFile("prod.yaml", [])], [("name", "shop-$1"), ("n", "1")])


def test_an_application_in_git_keeps_its_values_files_and_finds_its_login():
    logins = secret("all", "argocd", {argocd.LOGINS: "repo-creds"}, url="https://git.example.com", password="a")
    own = secret("own", "argocd", {argocd.LOGINS: "repository"}, url=GIT.removesuffix(".git"), sshPrivateKey="a")
    chart = {"repoURL": GIT, "path": "charts/shop", "helm": {"valueFiles": ["../prod.yaml", "/all.yaml"]}}
    (draft,) = application(chart, logins=logins)
    assert (draft.spec["valuesFiles"], draft.files, draft.notes) == (["charts/prod.yaml", "all.yaml"], [], [])
    assert draft.sources[0]["git"] == {"url": GIT, "secretRef": {"namespace": "argocd", "name": "all"}}
    assert "the login in Secret/argocd/own" in said(application(chart, logins=logins | own)[0])


def test_an_application_names_what_it_loses():
    sources = [
        {"repoURL": GIT, "path": "a", "kustomize": {"namePrefix": "a-", "images": ["a=b:1"]}},
        {"repoURL": GIT, "path": "b", "plugin": {"env": [{"name": "A", "value": "hunter2"}]}},
    ]
    ignored = [{"kind": "Service", "jsonPointers": ["/spec/type"], "jqPathExpressions": [".a"]}]
    first, second = application(
        sources, destination={"name": "far"}, syncPolicy={"syncOptions": ["Replace=true"]}, ignoreDifferences=ignored
    )
    assert (first.part, second.part, second.sources) == ("1", "2", [])
    assert first.images == [{"name": "a", "newName": "b", "newTag": "1"}]
    assert first.spec["ignoreFields"] == [{"kind": "Service", "group": "", "paths": ["/spec/type"]}]
    for text in ("kustomize.namePrefix", "jqPathExpressions", "destination far", "Replace=true", "not pruned"):
        assert text in said(first)
    assert "plugin" in said(second) and "plugin" not in said(first) and "hunter2" not in said(second)


def test_an_installation_takes_its_version_from_its_status_and_filled_in_values_from_its_record():
    git = {"remote": GIT, "ref": {"branch": "a", "commit": COMMIT}, "path": "shop", "credentials": {"method": "token"}}
    spec = {
        "namespace": {"name": "web"},
        "applicationRef": {"name": "shop", "version": "1.0.0"},
        "values": {"name": "{{ .Cluster.Name }}"},
    }
    obj = {"spec": spec, "status": {"applicationVersion": {"version": "1.0.0", "template": {"source": {"git": git}}}}}
    ref = Ref(*kkp_applications.INSTALLATION, "n" * 50, "shop")
    (draft,) = kkp_applications.convert(ref, obj, {}, {"config": {"name": "abc"}, "info": {"status": "deployed"}})
    name = f"shop-{hashlib.sha1(b'n' * 50).hexdigest()[:9]}"
    assert draft.sources == [{"git": {"url": GIT, "commit": COMMIT}, "helm": {"chart": "shop", "releaseName": name}}]
    assert draft.values == {"name": "abc"} and "source.git.credentials" in said(draft)
    assert "filling in the templates" in said(kkp_applications.convert(ref, obj, {}, None)[0])


def test_names_never_collide_and_arguments_narrow():
    refs = [RELEASE, OVERLAY, RELEASE._replace(namespace="web"), RELEASE._replace(name="ops-shop")]
    refs += [RELEASE._replace(name=each) for each in ("a.b", "a-b", "x" * 70, "x" * 71)]
    found = names.assign(refs)
    assert [found[each] for each in refs[:4]] == [
        "helmrelease-ops-shop",
        "kustomization-ops-shop",
        "web-shop",
        "ops-shop",
    ]
    assert len(set(found.values())) == len(refs) and max(map(len, found.values())) == 63
    kinds = (HELM_RELEASE, KUSTOMIZATION)
    assert names.picked(refs, [Pick.parse("kustomization/shop", kinds)]) == [OVERLAY]
    assert names.picked(refs, [Pick.parse("ops/shop", kinds)]) == [RELEASE, OVERLAY]
    for text in ("absent", "a/b/c", "ops/"):
        with pytest.raises(InvalidInput, match=text):
            names.picked(refs, [Pick.parse(text, kinds)])


def test_parameters_have_the_types_and_paths_of_helm():
    texts = ["TRUE", "null", "0", "007", "-3", "1.5", "{a,1}", r"a\,b", "9" * 19]
    assert list(map(parameters.value_of, texts)) == [True, None, 0, "007", -3, "1.5", ["a", 1], "a,b", "9" * 19]
    assert parameters.with_value({"a": [{"b": 1}]}, r"a[1].c\.d", 2) == {"a": [{"b": 1}, {"c.d": 2}]}


@pytest.mark.parametrize(
    ("patch", "target", "withheld"),
    [
        ('[{"op": "add", "path": "/data/a", "value": "YQ=="}]', {"kind": "Sec.*"}, True),
        ('[{"op": "add", "path": "/stringData", "value": {}}]', {"name": "login"}, True),
        ("{kind: Secret, data: {a: YQ==}}", None, True),
        ("{kind: Deployment, spec: {args: [--word=hunter2]}}", None, True),
        ("{kind: Secret, metadata: {labels: {a: b}}}", None, False),
        ("{kind: ConfigMap, data: {a: b}}", None, False),
    ],
)
def test_a_patch_that_may_hold_a_secret_is_withheld(patch, target, withheld):
    (given,) = kustomize.patches([{"patch": patch, "target": target}])
    assert kustomize.may_hold_a_secret(given, Redactor(["hunter2"])) is withheld


def test_an_image_keeps_what_its_rule_does_not_set():
    containers = [{"name": str(n), "image": e} for n, e in enumerate(("host:5000/a:1", "b:1@sha256:ab", "ab:1"))]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": containers}}
    (patch,) = kustomize.image_patches([pod], [kustomize.parse_image(each) for each in ("host:5000/a=c", "b:2")])
    assert [each["value"] for each in json.loads(patch["patch"])] == ["0", "c:1", "1", "b:2"]


def test_a_document_reads_back_as_it_was_and_a_note_stays_a_comment():
    texts = ["y", "1e3", "0o17", "1_000", "=", "<<", "a\n b \n", " a\n", "\x1b[2J", "\u202e😀", "", "~", "2026-01-01"]
    spec = {"values": {each: [each, 1.5, 1e-7, None] for each in texts}}
    text = printing.document("Addon", "a", spec, ["one\nstate: enabled\u2028\x85\x1b"])
    (document,) = yamlio.parse(text.encode(), "output")
    assert (document.value["spec"], len(document.value)) == (spec, 4)
    assert "\x1b" not in text and "\u202e" not in text
