"""The server's warnings, a chart's notes, and the cause when something does not come up."""

import json

import pytest

from tests.support.api import eventually
from tests.support.shapes import hook, simulated, with_meta
from tests.support.templates import SECRET
from tests.support.world import row

TROUBLES = {
    "CrashLoopBackOff (Error, exit code 3)": {
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 3, "reason": "Error", "message": "password=canary"}},
    },
    "ImagePullBackOff (no such image)": {
        "state": {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}
    },
}


def test_the_servers_warnings_are_shown_by_plan_and_by_apply(w):
    w.api.create(with_meta(w.namespace(), labels={"pod-security.kubernetes.io/warn": "restricted"}))
    for result in (w.plan(w.addon(w.deployment())), w.enable(w.addon(w.deployment()))):
        (warning,) = result.warnings
        assert f'Deployment/{w.name}/server: would violate PodSecurity "restricted:latest"' in warning


def test_a_charts_notes_are_shown_once_with_secrets_hidden(w):
    w.api.create(w.namespace(), w.secret("theirs", word="looked-up"), w.secret("values", values="token: from-a-secret"))
    values = [{"secret": {"namespace": w.name, "name": "values", "key": "values"}}]
    file = w.save(w.chart(SECRET, valuesFrom=values, state="enabled"))
    (w.folder / "app" / "templates" / "NOTES.txt").write_text(
        "Open {{ .Release.Name }}.{{ .Values.absent }}\n  token {{ .Values.token }}, made {{ randAlphaNum 20 }}\n"
        'old {{ (lookup "v1" "Secret" .Release.Namespace "theirs").data.word | b64dec }}\n'
    )
    (result,) = json.loads(w.cli("apply", "-f", file, "-o", "json").stdout)["addons"]
    assert result["notes"] == "Open app.\n  token (redacted), made (redacted)\nold (redacted)"
    assert "Open app" not in w.cli("apply", "-f", file).stdout
    (w.folder / "app" / "values.yaml").write_text("user: other\n")
    assert "  notes      Open app.\n" in w.cli("apply", "-f", file).stdout


def troubled_pod(w, labels, trouble):
    eventually(lambda: w.api.get(w.account("default")))
    pod = w.api.create(with_meta(w.make("v1", "Pod", "sick", spec=w.pod_template("")["spec"]), labels=labels))
    status = {"name": "main", "image": "a", "imageID": "", "ready": False, "restartCount": 1} | TROUBLES[trouble]
    w.api.patch(pod, {"status": {"containerStatuses": [status]}}, "status")


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_workload_that_is_not_ready_names_its_pods_trouble(w, trouble):
    addon = w.addon(simulated(w.deployment(), "hang"))
    w.enable(addon)
    troubled_pod(w, {"app": "server"}, trouble)
    for result in (w.attempt(addon), w.status()):
        assert f'Pod/{w.name}/sick, the container "main" waits with {trouble}.' in result.message


@pytest.mark.parametrize(
    ("policy", "revision", "stuck"),
    [("OrderedReady", "bad", True), ("OrderedReady", "good", False), ("Parallel", "bad", False)],
)
def test_a_statefulset_that_waits_for_a_pod_of_another_revision_says_to_delete_it(w, policy, revision, stuck):
    workload = simulated(w.deployment(kind="StatefulSet", podManagementPolicy=policy), "hang")
    w.enable(w.addon(workload))
    w.api.patch(workload, {"status": {"replicas": 1, "updateRevision": "good"}}, "status")
    troubled_pod(w, {"app": "server", "controller-revision-hash": revision}, "ImagePullBackOff (no such image)")
    message = w.status().message
    assert "no such image" in message and ("Delete that pod" in message) == stuck


def test_a_hook_that_does_not_finish_names_its_pods_trouble(w):
    addon = w.addon(w.config_map(), simulated(hook(w.job(), "pre-install"), "hang"), hooks=["pre-install"])
    w.attempt(addon, timeout=0)
    troubled_pod(w, w.api.get(w.job())["spec"]["selector"]["matchLabels"], "ImagePullBackOff (no such image)")
    assert "no such image" in w.attempt(addon, timeout=0).message


@pytest.mark.long
def test_a_crd_whose_names_are_taken_fails_with_the_cause(w):
    w.api.create(w.crd(names={"kind": "Backup", "plural": "backups", "shortNames": ["b"]}))
    result = w.attempt(w.addon(w.crd("Bucket", names={"kind": "Bucket", "plural": "buckets", "shortNames": ["b"]})))
    assert (result.phase, result.timed_out) == ("failed", False)
    assert '"b" is already in use' in result.message


def test_plan_finds_what_apply_would_be_refused_for(w):
    w.enable(w.addon(w.deployment(), w.secret()))
    w.writes()
    changed = [w.deployment(app="renamed"), w.secret() | {"type": "kubernetes.io/tls"}]
    result = w.plan(w.addon(*changed))
    assert (result.phase, [row(result, each) for each in changed]) == ("failed", ["skip rejected"] * 2)
    assert "spec.selector" in result.message and "not-very-secret" not in result.message
    assert w.plan(w.addon(changed[0], w.secret(), recreate=[{"kind": "Deployment"}])).phase == "progressing"
    assert w.writes() == []


def test_a_first_install_is_checked_before_its_first_write(w):
    w.api.create(w.namespace())
    result = w.attempt(w.addon(w.config_map(), w.crd(), w.deployment(replicas=-1)))
    assert (result.phase, row(result, w.deployment())) == ("failed", "skip rejected")
    assert w.writes() == []


def test_what_needs_another_object_of_the_same_install_is_not_refused_early(w):
    w.api.create(w.namespace())
    pod = w.make("v1", "Pod", "own", spec=w.pod_template("", serviceAccountName="runner")["spec"])
    assert row(w.enable(w.addon(w.account(), pod)), pod) == "create"
