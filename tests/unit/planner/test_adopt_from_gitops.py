"""planner/owners/gitops.py, predecessor.py and helm_release.py, through takeover.py."""

import base64
import json

import pytest

from addonctl.model import documents, objects
from addonctl.model.errors import InvalidInput
from addonctl.model.objects import Ref
from addonctl.peers import argocd, flux
from addonctl.planner import takeover
from addonctl.planner.owners import helm_release
from addonctl.planner.owners.predecessor import Predecessor
from tests.support.scenes import MANAGER, MARKS, Scene, managed, s, step_for, verdict, written
from tests.support.shapes import owned_by, with_meta

MAP = s.config_map()
HELM = {"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": "ns"}
TRACKED = with_meta(MAP, annotations={argocd.TRACKING_ID: "shop:/ConfigMap:ns/settings"})
LOCAL = {"destination": {"name": "in-cluster"}}
AUTOMATED = {"syncPolicy": {"automated": {}}}


def adopt(scene, *wanted, **predecessor):
    addon, rendered = scene.desired(*wanted or [MAP])
    return scene.settle(addon, lambda at: takeover.adopt(at, rendered, Predecessor(**predecessor)))


def of_kind(kind, name, **rest):
    return s.make(f"{kind[0]}/v1", kind[1], name, **rest)


def kustomization(name="base", lists=(), **spec):
    status = {"inventory": {"entries": [{"id": f"ns_{each}__ConfigMap"} for each in lists]}}
    return of_kind(flux.KUSTOMIZATION, name, spec=spec, status=status)


def release(name="app", **spec):
    return of_kind(flux.HELM_RELEASE, name, spec=spec)


def application(name="shop", lists=(), **spec):
    status = {"resources": [{"kind": "ConfigMap", "namespace": "ns", "name": each} for each in lists]}
    return of_kind(argocd.APPLICATION, name, spec=LOCAL | spec, status=status)


def under(manager, obj=MAP, **labels):
    group = manager["apiVersion"].partition("/")[0]
    return with_meta(obj, labels={f"{group}/name": manager["metadata"]["name"], f"{group}/namespace": "ns"} | labels)


def record(number=1, namespace="ns", home="ns", **labels):
    content = base64.b64encode(base64.b64encode(json.dumps({"namespace": home}).encode())).decode()
    secret = s.make("v1", "Secret", f"sh.helm.release.v1.app.v{number}", namespace, data={"release": content})
    return with_meta(secret, labels={"name": "app", "owner": "helm", "version": str(number)} | labels)


def settings(**data):
    return with_meta(s.config_map("argocd-cm", **data), labels={"app.kubernetes.io/part-of": "argocd"})


IGNORED = {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}
BY_LABEL = settings(**{"application.resourceTrackingMethod": "label"})
LABELLED = with_meta(MAP, labels={argocd.DEFAULT_LABEL: "shop"})
VERSION_3 = s.deployment("argocd-application-controller", kind="StatefulSet", image="argocd:v3.0.0")


@pytest.mark.parametrize(
    ("live", "manager"),
    [
        ([under(kustomization()), kustomization()], "Kustomization/ns/base"),
        ([MAP, kustomization(lists=["settings"])], "Kustomization/ns/base"),
        ([MAP, kustomization(lists=["other"]), release("other")], ""),
        ([under(kustomization(), **IGNORED), kustomization(lists=["settings"])], ""),
        ([MAP, kustomization(lists=["settings"], kubeConfig={"secretRef": {}})], ""),
        ([MAP, release()], "HelmRelease/ns/app"),
        ([under(release("other")), release("other")], "HelmRelease/ns/other"),
        ([TRACKED, application(**AUTOMATED)], "Application/ns/shop"),
        ([TRACKED, application(**AUTOMATED), BY_LABEL], "Application/ns/shop"),
        ([MAP, application(lists=["settings"], **AUTOMATED)], "Application/ns/shop"),
        ([LABELLED, application(**AUTOMATED), BY_LABEL, VERSION_3], "Application/ns/shop"),
        ([LABELLED, application(**AUTOMATED), VERSION_3], ""),
        ([MAP, application(**AUTOMATED)], ""),
        ([MAP, application(lists=["settings"], destination={"name": "far"}, **AUTOMATED)], ""),
    ],
)
def test_a_tool_that_can_still_write_refuses_a_take_over_and_warns_of_a_plain_adoption(live, manager):
    scene = Scene(*live, s.account(), record())
    refusal = adopt(scene, s.account(), MAP, helm="app").refusal
    assert bool(refusal) is bool(manager) and manager in refusal
    plain = adopt(scene, s.account(), MAP)
    assert not plain.blocked and (refusal in plain.warnings or not manager or "HelmRelease/ns/app" in manager)


def commands(*live, wanted=MAP):
    refusal = adopt(Scene(*live), wanted, argocd=True).refusal
    return [
        each.removeprefix("kubectl -n ns ") for each in refusal.partition("Stop it with: ")[2].split(" && ") if each
    ]


def test_each_way_in_which_an_application_can_act_has_its_command():
    busy = with_meta(application(**AUTOMATED), finalizers=[argocd.CASCADE_FINALIZER, "a/b"]) | {
        "operation": {"sync": {}}
    }
    patch = "patch application.argoproj.io/shop --type=merge -p "
    assert commands(TRACKED, busy) == [
        patch + """'{"spec":{"syncPolicy":{"automated":null}}}'""",
        "argocd app terminate-op ns/shop",
        patch + """'{"metadata":{"finalizers":["a/b"]}}'""",
    ]
    assert commands(under(release()), release())[0].endswith("""'{"spec":{"suspend":true}}'""")
    assert commands(TRACKED, application()) == []
    assert commands(LABELLED, application(), BY_LABEL) == []
    assert commands(LABELLED, application(), BY_LABEL, wanted=LABELLED) == ["delete application.argoproj.io/shop"]


@pytest.mark.parametrize(("policy", "first"), [("sync", ["applicationset.argoproj.io/set"]), ("create-only", [])])
def test_parents_are_stopped_first_and_once(policy, first):
    generator = of_kind(
        argocd.APPLICATION_SET, "set", spec={"syncPolicy": {"applicationsSync": policy, "automated": {}}}
    )
    generator = with_meta(under(kustomization(), generator), uid="set") | {"operation": {"sync": {}}}
    found = commands(
        TRACKED, owned_by(application(**AUTOMATED), generator), generator, under(kustomization(), kustomization())
    )
    assert [each.split()[1] for each in found] == [
        "kustomization.kustomize.toolkit.fluxcd.io/base",
        *first,
        "application.argoproj.io/shop",
    ]


@pytest.mark.parametrize(
    ("live", "tool", "refusal"),
    [
        ([TRACKED], "argocd", "Application/shop is gone"),
        ([under(kustomization())], "flux", "Kustomization/ns/base is gone"),
        ([TRACKED, under(kustomization(), application())], "argocd", "Kustomization/ns/base is gone"),
        ([under(kustomization(), TRACKED), application()], "argocd", ""),
        ([under(kustomization(), TRACKED), kustomization(suspend=True)], "flux", ""),
        ([TRACKED, owned_by(application(), with_meta(s.account(), uid="other"))], "argocd", ""),
        ([under(kustomization()), kustomization(suspend=True)], "argocd", "no Application that can be seen"),
        ([TRACKED, application()], "flux", "has Flux's labels"),
        ([under(release("other")), release("other", suspend=True)], "flux", 'has the release "other" in ns'),
        ([under(release()), release(releaseName="named", suspend=True)], "flux", 'has the release "named" in ns'),
        ([], "flux", ""),
    ],
)
def test_the_tool_that_is_named_must_be_seen_to_have_the_objects(live, tool, refusal):
    found = adopt(Scene(*live), **{tool: True}).refusal
    assert bool(found) is bool(refusal) and refusal in found


@pytest.mark.parametrize(
    ("live", "advice"),
    [
        ([TRACKED], "If that runs in another cluster"),
        ([TRACKED, application()], "while it has no finalizer"),
        ([under(kustomization()), kustomization(suspend=True)], "if it were resumed"),
        ([under(release()), release(suspend=True)], "while it is suspended"),
    ],
)
def test_an_adoption_says_what_is_left_to_do_in_the_other_tool(live, advice):
    (warning,) = adopt(Scene(*live)).warnings
    assert advice in warning


def test_the_other_tools_marks_go_unless_the_source_sets_them_and_also_when_they_come_back():
    marked = with_meta(under(kustomization(), TRACKED, **LABELLED["metadata"]["labels"]), uid="u")
    scene = Scene(marked, application(), BY_LABEL)
    meta = step_for(adopt(scene), MAP).patch["metadata"]
    assert {key for key, value in meta["labels"].items() if value is None} == set(marked["metadata"]["labels"])
    assert (meta["annotations"], meta["labels"]["addonctl.dev/addon"]) == ({argocd.TRACKING_ID: None}, "app")
    assert meta["managedFields"] and "annotations" not in step_for(adopt(scene, TRACKED), MAP).patch["metadata"]
    scene = Scene().have(MAP)
    scene.edit(MAP, annotations=TRACKED["metadata"]["annotations"])
    step = step_for(adopt(scene), MAP)
    assert (step.action, step.patch) == ("update", {"metadata": {"annotations": {argocd.TRACKING_ID: None}}})


@pytest.mark.parametrize(
    ("live", "given", "source", "found"),
    [
        (release(storageNamespace="store"), {"flux": True}, None, "store/app"),
        (release("other"), {"flux": True}, "other", "ns/other"),
        (release("other"), {"flux": True}, None, None),
        (release(kubeConfig={"secretRef": {}}), {"flux": True}, None, None),
        (release(), {"flux": True, "helm": "mine"}, None, "mine"),
        (release(), {"argocd": True}, None, None),
    ],
)
def test_from_flux_finds_the_addons_helm_release(live, given, source, found):
    (addon,) = documents.coerce(
        [s.document({"helm": {"chart": "./chart", "releaseName": source}}) if source else s.addon()]
    )
    assert (
        Scene(live).settle(addon, lambda at: helm_release.with_release_of_flux(at, Predecessor(**given))).helm == found
    )


def test_a_suspended_helm_release_is_taken_with_its_records():
    scene = Scene(with_meta(under(release()), annotations=HELM), release(suspend=True), record())
    assert written(adopt(scene, flux=True, helm="ns/app")) == {"settings", record()["metadata"]["name"]}
    assert not adopt(Scene(with_meta(MAP, annotations=HELM), record()), flux=True, helm="app").blocked


@pytest.mark.parametrize("name", ["", "a b", "ns/", "a/b/c"])
def test_a_name_that_is_no_releases_is_refused(name):
    with pytest.raises(InvalidInput):
        Predecessor(name)


def test_records_in_another_namespace_must_be_of_these_objects_and_are_found_again():
    scene, stored = Scene(with_meta(MAP, annotations=HELM)), record(namespace="store")
    assert 'See "helm list -A"' in adopt(scene, helm="app").refusal
    scene.put(stored)
    assert "as in store/app" in adopt(scene, helm="app").refusal
    labels = step_for(adopt(scene, helm="store/app"), stored).patch["metadata"]["labels"]
    assert sorted(labels.values()) == ["addonctl-retired", "ns"]
    for wrong in (record(namespace="store", home="far"), stored | {"data": {}}):
        scene.put(wrong)
        assert "renders no object of the Helm release" in adopt(scene, helm="store/app").refusal

    scene = Scene(with_meta(stored, labels=stored["metadata"]["labels"] | labels)).have(MAP)
    scene.put(record(namespace="far", owner="addonctl-retired"))
    scene.record(release=("ns", "app"))
    assert [step.ref for step in scene.ask(takeover.release_to_helm).steps if step.message] == [Ref.of(stored)]


@pytest.mark.parametrize(
    ("records", "number"),
    [([record(1, status="superseded"), record(2, status="deployed"), record(3)], 2), ([record(version="x")], 1)],
)
@pytest.mark.parametrize("kind", ["Secret", "ConfigMap"])
def test_the_release_goes_on_from_helms_last_deployed_revision(records, number, kind):
    scene = Scene(with_meta(MAP, annotations=HELM), *(each | {"kind": kind} for each in records))
    plan = adopt(scene, helm="app")
    assert (plan.inventory.number, plan.inventory.release) == (number, ("ns", "app"))
    assert step_for(plan, records[0] | {"kind": kind}).patch == {"metadata": {"labels": {"owner": "addonctl-retired"}}}


def test_objects_of_a_release_with_the_same_name_elsewhere_are_not_taken():
    far = with_meta(s.account(), annotations=HELM | {"meta.helm.sh/release-namespace": "far"})
    plan = adopt(Scene(with_meta(MAP, annotations=HELM), far, record()), MAP, s.account(), helm="app")
    assert [verdict(plan, each) for each in (MAP, far)] == ["adopt", "blocks foreign"]


def test_handing_back_to_helm_needs_a_release_and_gives_helm_our_fields():
    assert not Scene().ask(takeover.release_to_helm).steps
    scene = Scene(s.namespace()).have(MAP, s.cluster_role())
    assert "names no Helm release" in scene.ask(takeover.release_to_helm).refusal
    scene.put(record(owner="addonctl-retired"), record(2))
    scene.put(managed(managed(scene.get(MAP), "helm", {"old": 1}), "user", {"theirs": 1}))
    scene.edit(MAP, annotations={"addonctl.dev/token": "t"})
    scene.edit(s.cluster_role(), managedFields=[])
    plan = scene.ask(takeover.release_to_helm)
    meta = step_for(plan, MAP).patch["metadata"]
    assert meta["labels"] == {
        "addonctl.dev/addon": None,
        "addonctl.dev/owner": None,
        "app.kubernetes.io/managed-by": "Helm",
    }
    assert meta["annotations"] == HELM | {"addonctl.dev/token": None}
    assert [(each["manager"], "f:data" in each["fieldsV1"]) for each in meta["managedFields"]] == [
        ("user", False),
        ("helm", True),
    ]
    assert step_for(plan, s.cluster_role()).patch["metadata"]["managedFields"] == [{}]
    assert (verdict(plan, record()), verdict(plan, record(2)), plan.warnings) == ("update", None, ())
    scene = Scene().have(MAP)
    scene.record(release=("ns", "app"))
    scene.unlistable |= {objects.SECRET, objects.CONFIG_MAP}
    plan = scene.ask(takeover.release_to_helm)
    assert "helm upgrade --install" in plan.warnings[0]
    assert [each["manager"] for each in step_for(plan, MAP).patch["metadata"]["managedFields"]] == ["helm"]


def test_a_role_that_may_not_read_the_tools_settings_or_objects_is_told_what_it_cannot_see():
    scene = Scene(TRACKED, application(**AUTOMATED))
    scene.unlistable |= {objects.CONFIG_MAP, objects.STATEFUL_SET}
    assert "syncs by itself" in adopt(scene, argocd=True).refusal
    scene.unlistable.add(argocd.APPLICATION)
    assert "unreadable" in adopt(scene, argocd=True).refusal


def test_the_number_comes_from_the_records_that_are_named():
    scene = Scene(with_meta(MAP, annotations=HELM), record(3), record(7, namespace="store"), record(9, namespace="far"))
    assert [adopt(scene, helm=each).inventory.number for each in ("app", "store/app")] == [3, 7]


def test_adoption_stamps_a_crd_and_takes_off_the_label_that_helm_added():
    by_helm, keep = {"app.kubernetes.io/managed-by": "Helm"}, {"helm.sh/resource-policy": "keep"}
    kept, labelled = with_meta(MAP, annotations=keep), with_meta(s.account(), labels=by_helm)
    scene = Scene(with_meta(s.crd(), annotations=HELM | keep, labels=by_helm), MAP, labelled)
    plan = adopt(scene, s.crd(), kept, labelled)
    crd, plain, own = (step_for(plan, each).patch["metadata"] for each in (s.crd(), MAP, labelled))
    stamps = {
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
    }
    assert (crd["annotations"], crd["labels"]) == (dict.fromkeys(HELM) | stamps, MARKS | dict.fromkeys(by_helm))
    (ours,) = crd["managedFields"]
    assert (ours["manager"], ours["fieldsV1"]["f:metadata"]["f:annotations"].keys()) == (
        MANAGER,
        {f"f:{key}" for key in stamps},
    )
    assert ("annotations" in plain, own["labels"]) == (False, MARKS)
    addon, unstamped = scene.desired(s.crd(), cleanup="deleteUnused")
    plan = Scene(s.crd()).settle(addon, lambda at: takeover.adopt(at, unstamped, Predecessor()))
    assert "annotations" not in step_for(plan, s.crd()).patch["metadata"]


def test_a_shared_object_of_another_addon_says_nothing_of_the_tool():
    shared = under(kustomization(), s.crd(), **{"addonctl.dev/addon": "other"})
    assert adopt(Scene(shared, kustomization(), MAP), s.crd(), MAP).warnings == ()
