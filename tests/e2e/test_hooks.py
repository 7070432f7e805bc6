"""A chart's hooks: only listed install and upgrade events, each once for a revision."""

import pytest

from tests.support.shapes import hook, simulated
from tests.support.world import row

ALL = ["pre-install", "post-install", "pre-upgrade", "post-upgrade"]


def trail(w):
    return [f"{verb} {name}" for verb, _, name in w.object_writes() if name != w.name]


def test_hooks_are_skipped_and_reported_unless_listed(w):
    jobs = [hook(w.job(event), event) for event in (*ALL, "pre-delete", "test", "post-rollback")]
    addon = w.chart(w.config_map(), *jobs)
    result = w.enable(addon)
    assert [row(result, job) for job in jobs] == ["skip hook"] * 7
    w.disable(addon)
    assert trail(w) == ["patch settings", "delete settings"]


def test_listed_events_run_once_for_a_revision(w):
    jobs = [hook(w.job(event), event) for event in (*ALL, "pre-delete", "test")]

    def addon(value):
        return w.chart(w.config_map(key=value), *jobs, hooks=ALL)

    w.enable(addon("1"))
    assert trail(w) == ["patch pre-install", "patch settings", "patch post-install"]
    w.settles(addon("1"))
    w.api.delete(w.config_map())
    w.enable(addon("1"))
    assert trail(w) == ["patch settings"]
    w.enable(addon("2"))
    assert trail(w) == ["patch pre-upgrade", "patch settings", "patch post-upgrade"]
    w.enable(addon("3"))
    assert trail(w) == [
        "delete pre-upgrade",
        "patch pre-upgrade",
        "patch settings",
        "delete post-upgrade",
        "patch post-upgrade",
    ]
    w.settles(addon("3"))
    w.disable(addon("3"))
    assert {each.split()[0] for each in trail(w)} == {"delete"}
    assert w.api.list("batch/v1", "Job", w.name) == []


def test_weights_and_delete_policies(w):
    policy = "before-hook-creation,hook-succeeded"
    addon = w.chart(
        w.config_map(),
        hook(w.job("a-last"), "pre-install", weight="10"),
        hook(w.job("b-first", ttlSecondsAfterFinished=0), "pre-install", weight="-5"),
        hook(w.job("after"), "post-install", delete_policy=policy),
        hook(w.account("account"), "pre-install,post-install", delete_policy=policy),
        hooks=ALL,
    )
    result = w.enable(addon)
    steps = trail(w)
    assert steps[:3] == ["patch b-first", "patch account", "patch a-last"]
    assert set(steps[3:5]) == {"delete b-first", "delete account"}
    assert steps[5:8] == ["patch settings", "patch account", "patch after"]
    assert set(steps[8:]) == {"delete account", "delete after"}
    assert row(result, w.job("after")) == "create hook"
    w.settles(addon)


def test_a_failed_hook_fails_the_addon_and_runs_again_once_it_is_deleted(w):
    addon = w.chart(w.config_map(), simulated(hook(w.job("migrate"), "pre-install"), "fail"), hooks=ALL)
    for _ in range(2):
        result = w.attempt(addon)
        assert result.phase == "failed"
        assert f"Job/{w.name}/migrate" in result.message
    assert trail(w) == ["patch migrate"]
    w.api.delete(w.job("migrate"))
    w.attempt(addon)
    assert trail(w) == ["patch migrate"]
    w.enable(w.chart(w.config_map(), hook(w.job("migrate"), "pre-install"), hooks=ALL))
    assert trail(w) == ["delete migrate", "patch migrate", "patch settings"]


def test_a_hook_that_outlasts_the_timeout_is_not_started_twice(w):
    addon = w.chart(w.config_map(), simulated(hook(w.job(), "pre-install"), "hang"), hooks=ALL)
    assert w.attempt(addon, timeout=0.2).timed_out
    w.api.patch(w.job(), simulated({"metadata": {}}, None))
    w.enable(addon)
    assert trail(w) == ["patch task", "patch settings"]


@pytest.mark.parametrize("event", ["pre-install", "post-install"])
def test_a_foreign_object_with_a_hooks_name_blocks(w, event):
    w.api.create(w.namespace(), w.account())
    assert w.attempt(w.chart(w.config_map(), hook(w.account(), event), hooks=ALL)).phase == "blocked"
    assert w.writes() == []


def test_a_delete_policy_does_not_take_data(w):
    secret = (
        "apiVersion: v1\nkind: Secret\nmetadata:\n  name: keys\n"
        "  annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}\nstringData: {key: {{ randAlpha 20 }}}\n"
    )
    claim = hook(w.claim(), "pre-install,pre-upgrade", delete_policy="hook-succeeded")
    w.enable(w.chart(w.config_map(), secret, claim, hooks=ALL))
    before = [w.api.get(w.secret("keys")), w.api.get(claim)]
    w.enable(w.chart(w.config_map(key="new"), secret, claim, hooks=ALL))
    assert all(map(w.api.alive, before))
    assert w.api.get(before[0])["data"] == before[0]["data"]
