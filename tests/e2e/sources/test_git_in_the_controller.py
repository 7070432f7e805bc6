"""`source.git` under the controller."""

import json
import time

import pytest

from tests.support import git
from tests.support.api import eventually
from tests.support.bystanders import arrives, repairs
from tests.support.controllers import controller, put, reaches
from tests.support.fleets import over_secrets, reconcile_now, reported, rollout_is, run, stay
from tests.support.virtual import virtual_fleet

pytestmark = pytest.mark.long


@pytest.fixture
def repo(home):
    return git.Repository(home.folder / "served" / "repository")


def objects(w, folder, value):
    return {f"{folder}/a.yaml": json.dumps(w.config_map(folder, key=value))}


def addon(w, place, name="settings", **spec):
    return w.document({"git": place, "manifests": {"path": name}}, name, **spec)


def test_it_polls_once_for_all_addons_and_clusters(home, repo):
    w, names = home, ["a", "b", "c", "settings"]
    repo.commit({key: text for name in names for key, text in objects(w, name, "1").items()})
    with git.over_https(w, repo) as server, virtual_fleet(w, 3, settings="enabled") as clusters:
        place = git.source(w, server)
        for name in names:
            put(w, addon(w, place, name, **({"state": "enabled"} if name != "settings" else {})))
        document = put(w, over_secrets(w, "settings", rollout={"maxInProgress": 3}))
        with controller(w, "--resync=4"):
            revision = rollout_is(w, document, updated=3)["revision"]
            before, began = server.polls, time.monotonic()
            repo.commit(objects(w, "a", "2"))
            arrives(w, w.config_map("a", key="2"))
            time.sleep(8)
            assert 1 <= server.polls - before <= (time.monotonic() - began) / 3 + 1
            rollout_is(w, document, revision=revision)
            commit = repo.commit(objects(w, "settings", "2"))
            run(clusters, "2", "2", "2")
    assert commit[:12] in w.cli("history", "settings", "--fleet=fleet").stdout


@pytest.mark.parametrize("branch", ["main", "pushed-just-now"])
def test_a_new_addon_need_not_wait_for_the_next_poll(home, repo, branch):
    w = home
    repo.commit(objects(w, "first", "1"))
    with git.over_https(w, repo) as server, controller(w):
        place = git.source(w, server)
        reaches(w, put(w, addon(w, place, "first"), state="enabled"), "ready")
        repo.git("checkout", "-B", branch)
        repo.commit(objects(w, "second", "1"))
        reaches(w, put(w, addon(w, place | {"branch": branch}, "second"), state="enabled"), "ready")


def test_while_the_remote_is_down_repairs_go_on_and_nothing_is_pruned(home, repo):
    w = home
    repo.commit(objects(w, "own", "1") | objects(w, "settings", "1"))
    with git.over_https(w, repo) as server, virtual_fleet(w, 1, settings="enabled") as (there,):
        place = git.source(w, server)
        own, document = put(w, addon(w, place, "own", state="enabled")), put(w, over_secrets(w, "settings"))
        put(w, addon(w, place))
        with controller(w):
            rollout_is(w, document, updated=1)
            reaches(w, own, "ready")
        server.down = True
        repo.commit({"own/a.yaml": None, "own/b.yaml": json.dumps(w.account())})
        w.requests()
        with controller(w):
            reconcile_now(w, own)
            assert "stays in force" in reaches(w, own, "ready", 10)["warnings"][0]
            repairs(w, w.config_map("own"))
            repairs(there, there.config_map())
            eventually(lambda: "cannot be fetched" in str(reaches(w, document, "ready").get("warnings")))
            put(w, own | {"metadata": {"name": "own"}}, maxPrunePercent=99)
            assert "cannot read" in reaches(w, own, "failed")["message"]
            repairs(w, w.config_map("own"))
            assert [each for each in w.requests() if each.verb == "delete"] == []
            server.down = False
            reconcile_now(w, own)
            eventually(lambda: w.api.get(w.account()) and not w.api.get(w.config_map("own")))


def test_in_a_fleet_a_moved_tag_and_a_refused_commit_reach_no_cluster(home, repo):
    w = home
    repo.commit(objects(w, "settings", "1"))
    repo.git("tag", "v1")
    with git.over_ssh(repo) as server, virtual_fleet(w, 1, settings="enabled") as (there,):
        place = git.source(w, server)
        put(w, addon(w, place | {"tag": "v1"}))
        document = put(w, over_secrets(w, "settings"))
        with controller(w):
            rollout_is(w, document, updated=1)
        repo.commit(objects(w, "settings", "2"))
        repo.git("tag", "--force", "v1")
        with controller(w):
            eventually(lambda: "the tag v1 has moved" in str(w.api.get(document)["status"].get("warnings")))
            repo.commit({"settings/b.yaml": "version https://git-lfs.github.com/spec/v1\n"})
            put(w, addon(w, place))
            assert "settings/b.yaml is a Git LFS pointer" in reaches(w, document, "failed", 10)["message"]
            repairs(there, there.config_map())
            stay([there], "1")
            reported(w, there.member, "ready")


def test_the_controller_uses_nothing_of_its_machine_for_git(home, repo, monkeypatch):
    w = home
    repo.commit(objects(w, "settings", "1"))
    with git.over_https(w, repo) as https, git.over_ssh(repo) as ssh:
        (config := w.folder / "gitconfig").write_text(f'[url "{repo.folder}"]\ninsteadOf = {https.url}\n')
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
        monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file:https:ssh")
        cases = [
            ({"url": https.url}, "cannot read"),
            ({"url": str(repo.folder)}, "only https and ssh"),
            ({"url": f"file://{repo.folder}"}, "only https and ssh"),
            ({"url": https.url.replace("https://", "https://canary@")}, "only https and ssh"),
            (git.source(w, ssh, known_hosts=None), 'has "known_hosts"'),
        ]
        with controller(w):
            for place, saying in cases:
                assert saying in reaches(w, put(w, addon(w, place, state="enabled")), "failed", 15)["message"]
        assert w.api.get(w.config_map()) is None
        w.enable(addon(w, cases[0][0]))


def test_the_controller_never_prompts_for_a_login(home, repo, monkeypatch):
    w, asked = home, home.folder / "asked"
    repo.commit(objects(w, "settings", "1"))
    (askpass := w.folder / "askpass").write_text(f"#!/bin/sh\ntouch {asked}\necho answer\n")
    askpass.chmod(0o755)
    for name, text in {"GIT_ASKPASS": askpass, "SSH_ASKPASS": askpass, "SSH_ASKPASS_REQUIRE": "force"}.items():
        monkeypatch.setenv(name, str(text))
    with git.over_https(w, repo) as https, git.over_ssh(repo) as ssh, controller(w):
        cases = [
            (git.source(w, https, "no-login", username=None, password=None), "terminal prompts disabled"),
            (git.source(w, ssh, "unknown-host", known_hosts="elsewhere"), "Host key verification failed"),
        ]
        for place, saying in cases:
            assert saying in reaches(w, put(w, addon(w, place, state="enabled")), "failed", 15)["message"]
    assert not asked.exists()
