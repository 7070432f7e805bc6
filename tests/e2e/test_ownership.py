"""Promises 1 to 4: only ours is written, adoption takes the label, no half install, three proofs."""

import pytest

from tests.support.shapes import fields, version, with_meta
from tests.support.world import row, rows

HELM = {"meta.helm.sh/release-name": "old", "meta.helm.sh/release-namespace": "old"}


def test_labels_go_on_top_level_metadata_and_nothing_else_is_added(w):
    server = w.deployment()
    w.enable(w.addon(server))
    live = w.api.get(server)
    assert live["metadata"]["labels"] == w.marks
    assert live["spec"]["template"]["metadata"]["labels"] == {"app": "server"}
    assert not live["metadata"].keys() & {"ownerReferences", "finalizers"}


@pytest.mark.parametrize("state", [None, "unmanaged", "UnManaged"])
def test_unmanaged_sends_no_request_and_a_later_state_resumes(w, state):
    addon = w.addon(w.config_map())
    w.enable(addon)
    w.requests()
    assert w.attempt(w.document({"manifests": {"path": "/does/not/exist"}}), state).phase == "unmanaged"
    assert w.requests() == []
    assert row(w.disable(addon), w.config_map()) == "delete"


def test_a_labelled_object_is_adopted_with_its_uid(w):
    existing = w.api.create(
        w.namespace(),
        with_meta(w.config_map(key="old"), labels={"addonctl.dev/addon": "app"}, annotations=HELM),
    )
    addon = w.addon(w.config_map(key="new"))
    result = w.enable(addon)
    live = w.api.get(existing)
    assert row(result, existing) == "adopt"
    assert (live["metadata"]["uid"], live["data"]) == (existing["metadata"]["uid"], {"key": "new"})
    assert live["metadata"]["labels"] == w.marks
    assert "annotations" not in live["metadata"]
    assert [each.origin for each in w.settles(addon).resources if each.kind == "ConfigMap"] == ["adopted"]


@pytest.mark.parametrize(
    ("labels", "annotations", "holder"),
    [
        ({}, {}, "managed by outsider"),
        ({}, HELM, 'Helm release "old"'),
        ({"addonctl.dev/addon": "other"}, {}, 'the addon "other"'),
        ({"addonctl.dev/addon": "app", "addonctl.dev/owner": "rival"}, {}, 'installation "rival"'),
        ({}, {"argocd.argoproj.io/tracking-id": "shop:/ConfigMap:x/y"}, 'Argo CD application "shop"'),
    ],
)
def test_a_foreign_object_blocks_with_zero_writes(w, labels, annotations, holder):
    theirs = [with_meta(w.config_map(name), labels=labels, annotations=annotations) for name in ("one", "two")]
    w.api.create(w.namespace(), *theirs)
    result = w.attempt(w.addon(w.crd(), w.deployment(), w.config_map("one"), w.config_map("two")))
    assert result.phase == "blocked"
    assert w.writes() == []
    for part in (f"ConfigMap/{w.name}/one", f"ConfigMap/{w.name}/two", holder, "unmanaged"):
        assert part in result.message
    assert not result.changed


def test_a_foreign_namespace_crd_and_default_account_are_used_as_they_are(w):
    shared = [w.namespace(), w.crd(), w.account("default")]
    w.api.create(*shared[:2])
    w.api.apply(shared[2])
    result = w.enable(w.addon(*shared, w.custom()))
    assert [row(result, each) for each in shared] == ["skip foreign"] * 3
    assert w.object_writes() == [("patch", "backups", "nightly")]


@pytest.mark.parametrize("change", [{"labels": {"addonctl.dev/addon": None}}, {"annotations": HELM}])
def test_once_installed_an_object_that_turns_foreign_is_skipped_and_the_rest_goes_on(w, change):
    w.enable(w.addon(w.config_map("taken"), w.config_map("ours")))
    w.api.patch(w.config_map("taken"), {"metadata": change})
    w.writes()
    addon = w.addon(w.config_map("taken", key="new"), w.config_map("ours", key="new"))
    assert rows(w.enable(addon)).items() >= {"ConfigMap/taken": "skip foreign", "ConfigMap/ours": "update"}.items()
    assert row(w.settles(addon), w.config_map("taken")) == "skip foreign"
    w.disable(addon)
    assert w.api.get(w.config_map("taken"))["data"] == {"key": "value"}


def test_after_a_removal_a_foreign_object_blocks_again(w):
    addon = w.addon(w.config_map(), w.deployment())
    w.enable(addon)
    w.disable(addon)
    w.api.create(w.config_map())
    assert w.attempt(addon).phase == "blocked"
    assert w.api.get(w.deployment()) is None


def test_a_kind_version_or_namespace_that_nobody_supplies_blocks(w):
    old = w.make("policy/v1beta1", "PodDisruptionBudget", "budget")
    lost = w.config_map("lost", namespace=f"{w.name}-absent")
    result = w.attempt(w.addon(w.config_map(), w.custom(), old, lost))
    assert result.phase == "blocked"
    assert [row(result, each) for each in (w.custom(), old, lost)] == ["skip missing-api"] * 2 + [
        "skip missing-namespace"
    ]
    assert w.writes() == []


def test_an_outdated_foreign_crd_is_reported_and_blocks_only_if_it_is_needed(w):
    w.api.create(w.crd("Backup", version(spec=fields(old="string"))))
    newer = w.crd("Backup", version(spec=fields(old="string", new="string")), version("v2", storage=False))
    for needing in (w.custom(new="x"), w.custom("Backup", "nightly", "v2")):
        result = w.attempt(w.addon(newer, needing))
        assert (result.phase, row(result, newer)) == ("blocked", "skip outdated")
    assert w.writes() == []
    assert row(w.enable(w.addon(newer, w.custom(old="x"))), newer) == "skip outdated"


def test_conflicts_with_finds_another_installation_in_any_namespace(w):
    rule = [{"kind": "Deployment", "group": "apps", "labels": {"component": w.name}}]
    ours = with_meta(w.deployment(), labels={"component": w.name})
    theirs = with_meta(ours, namespace=f"{w.name}-theirs")
    w.api.create(w.namespace(f"{w.name}-theirs"), theirs)
    addon = w.addon(ours, conflictsWith=rule)
    result = w.attempt(addon)
    assert result.phase == "blocked"
    assert f"Deployment/{w.name}-theirs/server" in result.message
    assert w.writes() == []
    w.api.delete(theirs)
    w.enable(addon)
    assert w.settles(addon).phase != "blocked"


def test_a_label_alone_is_no_licence_to_delete(w):
    copy = w.api.create(w.namespace(), with_meta(w.config_map(), labels=w.marks))
    result = w.disable(w.addon(w.config_map()))
    assert row(result, copy) == "skip unproven"
    assert w.writes() == []


@pytest.mark.parametrize("state", ["disabled", "pruned"])
def test_an_object_with_another_uid_is_not_deleted(w, state):
    w.enable(w.addon(w.config_map(), w.account()))
    exported = w.api.get(w.config_map())
    w.api.delete(exported)
    twin = w.api.create(with_meta(w.config_map(), labels=w.marks, annotations=exported["metadata"]["annotations"]))
    result = w.disable(w.addon(w.account())) if state == "disabled" else w.enable(w.addon(w.account()))
    assert row(result, twin) == "skip unproven"
    assert w.api.alive(twin)


@pytest.mark.parametrize("label", ["addonctl.dev/addon", "addonctl.dev/owner"])
@pytest.mark.parametrize("value", [None, "another"])
def test_an_object_without_our_labels_is_not_deleted(w, label, value):
    addon = w.addon(w.config_map())
    w.enable(addon)
    taken = w.api.label(w.config_map(), {label: value})
    w.disable(addon)
    assert w.api.get(taken) == taken


def test_a_restored_cluster_is_adopted_again_and_not_emptied(w):
    objects = [w.config_map(), w.deployment()]
    addon = w.addon(*objects)
    w.enable(addon)
    for each in (*objects, w.inventory()):
        backup = w.api.get(each)
        w.api.delete(each)
        w.api.create(with_meta(backup, uid=None, resourceVersion=None))
    w.writes()
    result = w.disable(addon)
    assert [row(result, each) for each in objects] == ["skip unproven"] * 2
    assert all("restore" in each.message for each in result.resources if each.reason == "unproven")
    assert w.object_writes() == []
    assert [row(w.plan(addon), each) for each in objects] == ["adopt"] * 2
    w.enable(addon)
    w.settles(addon)


def test_a_matching_uid_keeps_its_origin_when_a_label_is_put_back(w):
    addon = w.addon(w.config_map())
    w.enable(addon)
    w.api.label(w.config_map(), {"addonctl.dev/owner": None})
    assert [each.origin for each in w.enable(addon).resources if each.kind == "ConfigMap"] == ["created"]
    assert w.api.get(w.config_map())["metadata"]["labels"] == w.marks


def test_two_installations_do_not_touch_each_other(w):
    addon = w.addon(w.config_map())
    w.enable(addon)
    w.writes()
    for state, phase in (("enabled", "blocked"), ("disabled", "removed")):
        result = w.call(
            lambda cluster, state=state: cluster.reconcile([addon], {"app": state}), owner=f"{w.name}-rival"
        )
        assert result["app"].phase == phase
    assert w.writes() == []
