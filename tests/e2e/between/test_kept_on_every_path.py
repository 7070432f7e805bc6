"""Promise 15: what is kept is kept on every path."""

import time

import pytest

from tests.support.api import eventually
from tests.support.marks import long
from tests.support.shapes import RBAC, owned_by, with_meta
from tests.support.world import row

KEEP = {"helm.sh/resource-policy": "keep"}
MARKS = {
    "argo prune": {"argocd.argoproj.io/sync-options": "Replace=true, Prune=false"},
    "argo delete": {"argocd.argoproj.io/sync-options": "Delete=false"},
    "flux": {"kustomize.toolkit.fluxcd.io/prune": "disabled"},
}


def stateful_set(w, replicas, **spec):
    templates = [{"metadata": {"name": "data"}, "spec": w.claim_spec()}]
    policy = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
    return w.deployment("db", kind="StatefulSet", replicas=replicas, volumeClaimTemplates=templates, **policy | spec)


def outlives(w, obj, owner):
    """The collector acts within moments of its owner's end."""
    eventually(lambda: w.api.get(owner) is None)
    time.sleep(0.7)
    return w.api.alive(obj)


@pytest.mark.parametrize("by", ["a repair", *long("the source", "dropping the field")])
def test_no_update_scales_a_stateful_set_down_where_that_deletes_claims(w, by):
    w.enable(w.addon(stateful_set(w, 1 if by == "a repair" else 3)))
    w.api.create(*(w.claim(f"data-db-{number}") for number in range(3)))
    if by == "a repair":
        w.api.patch(stateful_set(w, 1), {"spec": {"replicas": 3}}, "scale")
    wanted = stateful_set(w, None if by == "dropping the field" else 1, minReadySeconds=7)
    result = w.enable(w.addon(wanted))
    assert "data-db-2" in result.warnings[0] and "allowDelete" in result.warnings[0]
    live = w.api.get(wanted)["spec"]
    assert (live["replicas"], live["minReadySeconds"]) == (3, 7)
    assert row(w.settles(w.addon(wanted)), wanted) == "keep scale-down"
    w.enable(w.addon(stateful_set(w, 1), allowDelete=[{"kind": "StatefulSet", "name": "db"}]))
    assert w.api.get(wanted)["spec"]["replicas"] == 1


@pytest.mark.long
@pytest.mark.parametrize("why", ["beside a claim", "annotated", "a user's key"])
def test_an_operators_secret_is_not_collected_with_the_resource_that_owns_it(w, why):
    addon = w.addon(w.crd(), w.custom())
    w.enable(addon)
    secret = owned_by(w.secret("made"), w.api.get(w.custom()))
    secret = w.api.create(with_meta(secret, annotations=KEEP if why == "annotated" else {}), manager="operator")
    if why == "beside a claim":
        w.api.create(w.claim())
    elif why == "a user's key":
        w.api.patch(secret, {"stringData": {"mine": "precious"}})
    assert f"owns Secret/{w.name}/made" in w.plan(addon, "disabled").warnings[0]
    # The garbage collector may need 30 seconds to learn of the new kind.
    w.disable(addon, timeout=90)
    assert outlives(w, secret, w.custom())


@pytest.mark.parametrize("why", ["beside a claim", *long("annotated")])
def test_a_secret_that_a_workload_owns_outlives_it(w, why):
    w.enable(w.addon(w.deployment()))
    secret = owned_by(w.secret("made"), w.api.get(w.deployment()))
    secret = w.api.create(with_meta(secret, annotations=KEEP if why == "annotated" else {}))
    if why == "beside a claim":
        w.api.create(w.claim())
    w.disable(w.addon(w.deployment()))
    assert outlives(w, secret, w.deployment())


def test_what_a_cluster_role_owns_is_judged_too(w):
    w.enable(w.addon(w.cluster_role()))
    service = w.api.create(with_meta(owned_by(w.service(), w.api.get(w.cluster_role())), annotations=MARKS["flux"]))
    w.disable(w.addon())
    assert outlives(w, service, w.cluster_role())


def test_an_owner_of_a_stateful_set_that_takes_its_claims_along_blocks(w):
    w.enable(w.addon(w.config_map()))
    theirs = stateful_set(w, 1, persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"})
    w.api.create(owned_by(theirs, w.api.get(w.config_map())), w.claim("data-db-0"))
    assert row(w.attempt(w.addon(), "disabled"), w.config_map()) == "skip cascade"


def test_a_secret_with_a_key_of_someone_else_stays_until_it_is_listed(w):
    w.enable(w.addon(w.secret(), w.secret("edited")))
    w.api.patch(w.secret(), {"stringData": {"mine": "precious"}})
    result = w.disable(w.addon())
    assert (row(result, w.secret()), row(result, w.secret("edited"))) == ("keep others-keys", "delete")
    assert w.data(w.secret())["mine"] == "precious"
    w.disable(w.addon(allowDelete=[{"kind": "Secret", "name": "credentials"}]))
    assert w.api.get(w.secret()) is None


@pytest.mark.parametrize("mark", MARKS)
def test_another_tools_keep_annotation_keeps(w, mark):
    w.enable(w.addon(w.config_map(), w.account()))
    w.api.patch(w.config_map(), {"metadata": {"annotations": MARKS[mark]}})
    assert row(w.enable(w.addon(w.account())), w.config_map()) == "keep keep-policy"
    w.disable(w.addon())
    assert w.api.alive(w.config_map())


def test_allow_delete_is_no_exception_to_promise_6(w):
    objects = [w.claim(), w.crd(), with_meta(w.config_map(), annotations=KEEP)]
    addon = w.addon(*objects, allowDelete=[{"kind": each["kind"]} for each in objects])
    w.enable(addon)
    w.disable(addon)
    assert all(map(w.api.alive, objects))


@pytest.mark.parametrize("kind", ["StorageClass", "PriorityClass", *long("RuntimeClass", "IngressClass")])
def test_a_class_stays_while_someone_uses_it(w, kind):
    made, user = w.class_and_user(kind)
    w.enable(w.addon(made))
    w.api.create(user)
    assert row(w.disable(w.addon()), made) == "keep in-use"
    w.api.delete(user)
    assert row(w.disable(w.addon()), made) == "delete"


def test_a_class_that_only_the_addon_uses_goes_with_it(w):
    made, user = w.class_and_user("PriorityClass")
    w.enable(w.addon(made, user))
    assert row(w.disable(w.addon()), made) == "delete"


@pytest.mark.parametrize("why", ["finalizer", "owns-data"])
def test_a_custom_resource_with_data_behind_it_is_not_pruned_until_it_is_listed(w, why):
    w.enable(w.addon(w.crd(), w.custom()))
    if why == "finalizer":
        w.api.patch(w.custom(), {"metadata": {"finalizers": ["example.com/wipe"]}})
    else:
        w.api.create(owned_by(stateful_set(w, 1), w.api.get(w.custom())))
    renamed = [w.crd(), w.custom("Backup", "renamed")]
    result = w.enable(w.addon(*renamed))
    assert row(result, w.custom()) == f"keep {why}" and "allowDelete" in result.warnings[0]
    assert w.api.alive(w.custom())
    w.attempt(w.addon(*renamed, allowDelete=[{"kind": "Backup", "name": "nightly"}]), timeout=0)
    assert not w.api.alive(w.custom())


def test_an_empty_crd_stays_while_another_addon_uses_it(w):
    first = w.addon(w.crd(), cleanup="deleteUnused")
    w.enable(first)
    w.enable(w.addon(w.crd(), w.account(), name="other"))
    assert row(w.disable(first), w.crd()) == "keep in-use"
    w.disable(w.addon(name="other"))
    assert row(w.disable(first), w.crd()) == "delete"


def test_an_empty_crd_stays_while_another_addons_inventory_cannot_be_read(w):
    first = w.addon(w.crd(), cleanup="deleteUnused")
    w.enable(first)
    w.enable(w.addon(w.account(), name="other"))
    w.api.patch(w.inventory("other"), {"data": {"inventory": ""}})
    assert row(w.disable(first), w.crd()) == "keep in-use"
    w.api.delete(w.inventory("other"))
    assert row(w.disable(first), w.crd()) == "delete"


def test_a_pods_scratch_volume_does_not_block_a_removal(w):
    scratch = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": w.claim_spec()}}}]
    template = w.pod_template("server", volumes=scratch)
    w.enable(w.addon(w.deployment(template=template)))
    eventually(lambda: w.api.get(w.account("default")))
    pod = w.make("v1", "Pod", "server-1", spec=template["spec"])
    pod = w.api.create(owned_by(pod, w.api.get(w.deployment())))
    w.api.create(owned_by(w.claim("server-1-scratch"), pod))
    assert row(w.disable(w.addon()), w.deployment()) == "delete"


def test_the_servers_clock_decides_whether_a_crd_is_too_new_for_orphan(w, monkeypatch):
    w.enable(w.addon(w.crd(), w.config_map()))
    backup = w.api.create(owned_by(w.custom(), w.api.get(w.config_map())))
    true_time = time.time
    monkeypatch.setattr(time, "time", lambda: true_time() + 120)
    assert "garbage collector" in w.attempt(w.addon(), "disabled", timeout=0).message
    assert w.api.alive(w.config_map()) and w.api.alive(backup)


def test_a_role_that_may_not_list_secrets_takes_none_along(w):
    w.enable(w.addon(w.config_map(), w.deployment(), w.account()))
    secret = w.api.create(with_meta(owned_by(w.secret("made"), w.api.get(w.config_map())), annotations=KEEP))
    w.api.create(w.claim())
    rules = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "patch", "delete"]},
        {"apiGroups": [""], "resources": ["persistentvolumeclaims", "configmaps"], "verbs": ["list"]},
    ]
    role = w.api.create(w.cluster_role(rules=rules))["metadata"]["name"]
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}
    subjects = [{"kind": "User", "name": w.name}]
    w.api.create(w.make(RBAC, "ClusterRoleBinding", w.name, "", roleRef=reference, subjects=subjects))
    narrow = w.impersonating(w.name)

    assert row(w.attempt(w.addon(), "disabled", via=narrow), w.deployment()) == "skip cascade"
    w.api.delete(w.claim())
    assert "may not list every" in w.disable(w.addon(), via=narrow).warnings[0]
    assert outlives(w, secret, w.config_map())


def test_plan_warns_of_a_load_balancers_address_and_of_data_that_a_move_leaves_behind(w):
    def at(namespace):
        objects = (w.service(type="LoadBalancer"), w.claim())
        return w.addon(*(with_meta(each, namespace=None) for each in objects), namespace=namespace)

    w.enable(at(w.name), wait=True)
    assert "gives up its load balancer's address localhost" in w.plan(at(w.name), "disabled").warnings[0]
    assert f"leaves PersistentVolumeClaim/{w.name}/data behind" in " ".join(w.plan(at(f"{w.name}-new")).warnings)


@pytest.mark.long
def test_a_scale_down_is_judged_by_the_retention_policy_that_stays_in_force(w):
    policy = "persistentVolumeClaimRetentionPolicy"
    rules = [{"kind": "StatefulSet", "paths": [f"/spec/{policy}/whenScaled"]}]
    three, one = (stateful_set(w, each, **{policy: {"whenScaled": "Retain"}}) for each in (3, 1))
    w.enable(w.addon(three, ignoreFields=rules))
    w.api.create(*(w.claim(f"data-db-{number}") for number in range(3)))
    w.api.patch(three, {"spec": {policy: {"whenScaled": "Delete"}}})
    assert "data-db-2" in w.enable(w.addon(one, ignoreFields=rules)).warnings[0]
    assert w.api.get(one)["spec"]["replicas"] == 3
