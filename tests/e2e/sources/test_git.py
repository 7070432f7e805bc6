"""`source.git`, by command."""

import json
import os
import socket
import subprocess

import pytest

from addonctl.model import limits
from tests.support import git
from tests.support.marks import long
from tests.support.repositories import repository

CHART = "apiVersion: v2\nname: {}\nversion: 1.0.0\n"


@pytest.fixture
def repo(w):
    return git.Repository(w.folder / "served" / "repository")


def settings(w, value, name="settings"):
    return json.dumps(w.config_map(name, key=value))


def from_git(w, repo, kind="manifests", path="app", **rest):
    given = {key: rest.pop(key) for key in ("branch", "tag", "commit") if key in rest}
    place = {"url": str(repo.folder)} if isinstance(repo, git.Repository) else repo
    return w.document({"git": place | given, kind: {"chart" if kind == "helm" else "path": path}}, **rest)


def value(w, name="settings"):
    return w.api.get(w.config_map(name))["data"]["key"]


def refused(w, addon, saying):
    w.writes()
    result = w.attempt(addon)
    assert (result.phase, saying in result.message, w.writes()) == ("failed", True, []), result.message
    assert "canary" not in result.message


def test_a_branch_is_followed_a_commit_stays_and_a_moved_tag_is_reported(w, repo):
    first = repo.commit({"app/a.yaml": settings(w, "1"), ".gitattributes": "app/a.yaml export-ignore"})
    repo.git("tag", "--annotate", "--message=v1", "v1")
    revision = w.enable(from_git(w, repo)).revision
    repo.commit({"README.md": "unrelated", "app/notes.txt": "unused"})
    assert w.settles(from_git(w, repo)).revision == revision
    w.enable(from_git(w, repo, tag="v1"))

    repo.commit({"app/a.yaml": settings(w, "2")})
    repo.git("tag", "--force", "v1")
    assert "the tag v1 has moved" in w.settles(from_git(w, repo, tag="v1")).warnings[0] and value(w) == "1"
    for ref, expected in (({"branch": "main"}, "2"), ({"commit": first}, "1")):
        w.enable(from_git(w, repo, **ref))
        assert value(w) == expected
    refused(w, from_git(w, repo, branch="mian"), 'has no branch "mian"')
    refused(w, from_git(w, repo, path="ap"), "has no ap at commit")


@pytest.mark.parametrize("how", ["password", *long("token", "no filters", "ssh", "ssh from Windows")])
def test_a_private_repository_and_only_the_folder_that_is_used(w, how, monkeypatch):
    repo = git.Repository(w.folder / "served" / "repository", filters=how != "no filters")
    repo.commit({"app/a.yaml": settings(w, "1"), "large/data.bin": os.urandom(2_000_000)})
    log, real = w.folder / "argv", subprocess.check_output(["which", "git"], text=True).strip()
    (w.folder / "bin").mkdir()
    (w.folder / "bin" / "git").write_text(f'#!/bin/sh\necho "$@" >> {log}\nexec {real} "$@"\n')
    (w.folder / "bin" / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(w.folder / "bin"), prepend=os.pathsep)
    with git.over_ssh(repo) if "ssh" in how else git.over_https(w, repo) as server:
        wrong = {"known_hosts": "elsewhere"} if "ssh" in how else {"password": "canary-wrong"}
        refused(w, from_git(w, git.source(w, server, **wrong)), f"cannot read {server.url}")
        changes = {"username": None, "password": None, "bearerToken": f"{git.TOKEN}\n"} if how == "token" else {}
        if "Windows" in how:
            changes = {key: text.strip().replace("\n", "\r\n") for key, text in server.secret.items()}
        w.enable(from_git(w, git.source(w, server, **changes)))
        assert value(w) == "1" and "canary" not in log.read_text() and "fetch" in log.read_text()
        assert "ssh" in how or (server.sent > 2_000_000) == (how == "no filters")


@pytest.mark.long
def test_an_overlay_changes_with_its_bases_and_with_nothing_else(w, repo):
    overlay = {"resources": ["../../base"], "configMapGenerator": [{"name": "made", "files": ["key=made.txt"]}]}
    files = {
        "base/kustomization.yaml": "resources: [a.yaml]",
        "base/a.yaml": settings(w, "1"),
        "app/prod/made.txt": "x",
    }
    repo.commit(
        files
        | {"app/prod/kustomization.yaml": json.dumps(overlay | {"generatorOptions": {"disableNameSuffixHash": True}})}
    )
    addon = from_git(w, repo, "kustomize", "app/prod")
    revision = w.enable(addon).revision
    repo.commit({"base/unused.yaml": "version https://git-lfs.github.com/spec/v1", "app/dev/kustomization.yaml": "{"})
    assert w.settles(addon).revision == revision
    repo.commit({"base/a.yaml": settings(w, "2")})
    assert w.enable(addon).revision != revision and (value(w), value(w, "made")) == ("2", "x")
    for entry, saying in (("https://example.invalid/base", "not in the repository"), ("../../..", "leads outside")):
        repo.commit({"base/kustomization.yaml": f"resources: [a.yaml, {entry}]"})
        refused(w, addon, saying)


@pytest.mark.long
def test_a_charts_dependencies_come_from_its_lock_and_its_values_files_from_git(w, repo):
    with repository(w) as charts:
        charts.publish("1.0.0")
        dependencies = [
            {
                "name": "app",
                "version": ">=1.0.0 <2",
                "repository": charts.url,
                "condition": "app.enabled",
                "tags": ["a"],
            },
            {"name": "common", "version": "1.0.0", "repository": "file://../common", "alias": "shared"},
        ]
        manifest = CHART.format("top") + f"dependencies: {json.dumps(dependencies)}\n"
        files = {"common/Chart.yaml": CHART.format("common"), "common/templates/a.yaml": settings(w, "1", "common")}
        repo.commit(files | {"top/Chart.yaml": manifest, ".gitignore": "*.tgz", "values/prod.yaml": "app: {key: prod}"})
        addon = from_git(w, repo, "helm", "top", valuesFiles=["values/prod.yaml"])
        refused(w, addon, "there is no top/Chart.lock")
        subprocess.run(["helm", "dependency", "update", repo.folder / "top"], check=True, capture_output=True)
        repo.commit()
        charts.publish("1.1.0")
        revision = w.enable(addon).revision
        assert w.api.get(w.config_map())["data"] == {"version": "1.0.0", "key": "prod"}

        repo.commit({"common/templates/a.yaml": settings(w, "2", "common"), "values/prod.yaml": "app: {key: edited}"})
        assert w.enable(addon).revision != revision and (value(w, "common"), value(w)) == ("2", "edited")
        repo.commit({"top/Chart.yaml": manifest.replace(">=1.0.0", ">=1.1.0")})
        refused(w, addon, "top/Chart.lock is out of date")
    repo.folder.rename(w.folder / "gone")
    assert w.cli("rollback", "app", "--yes").returncode == 0 and (value(w, "common"), value(w)) == ("1", "prod")


@pytest.mark.parametrize("kind", long("manifests", "helm"))
@pytest.mark.parametrize("what", ["submodule", "pointer", "symlink", "circle"])
def test_what_git_does_not_hold_is_refused_by_name(w, repo, kind, what):
    (repo.folder / "app" / "templates").mkdir(parents=True)
    (repo.folder / "app" / "templates" / "linked").symlink_to("../../common")
    commit = repo.commit(
        {"common/a.yaml": settings(w, "1")} | ({"app/Chart.yaml": CHART.format("app")} if kind == "helm" else {})
    )
    w.enable(addon := from_git(w, repo, kind))
    assert value(w) == "1"
    odd = repo.folder / "app" / "templates" / "odd.yaml"
    if what == "submodule":
        odd.mkdir()
        repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},app/templates/odd.yaml")
    elif what == "pointer":
        odd.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize: 1\n")
    else:
        odd.symlink_to("../../../common/a.yaml" if what == "symlink" else "odd.yaml")
    repo.commit()
    saying = {"submodule": "is a submodule", "pointer": "is a Git LFS pointer"}.get(what, "cannot be followed")
    refused(w, addon, f"app/templates/odd.yaml {saying}")


@pytest.mark.long
def test_a_source_past_a_limit_is_refused(w, repo, monkeypatch):
    repo.commit({"app/a.yaml": b" " * limits.FILE_BYTES, "big/a.yaml": os.urandom(3 * limits.MIB)})
    refused(w, from_git(w, repo), "app/a.yaml is over the limit")
    monkeypatch.setattr(limits, "GIT_BYTES", 2 * limits.MIB)
    refused(w, from_git(w, repo, path="big"), "more than the limit of 2 MiB for one fetch")


@pytest.mark.parametrize("kind", long("manifests", "helm", "kustomize"))
@pytest.mark.parametrize(("limit", "saying"), [("GIT_FILES", "limit of 5 files"), ("SOURCE_BYTES", "over the limit")])
def test_too_many_files_or_bytes_are_refused(w, repo, monkeypatch, kind, limit, saying):
    names = [f"templates/{number}.yaml" for number in range(8)]
    own = {
        "helm": {"app/Chart.yaml": CHART.format("app")},
        "kustomize": {"app/kustomization.yaml": f"resources: {names}"},
    }
    repo.commit({f"app/{name}": settings(w, "1", f"c{n}") for n, name in enumerate(names)} | own.get(kind, {}))
    monkeypatch.setattr(limits, limit, 5)
    refused(w, from_git(w, repo, kind), saying)


@pytest.mark.long
def test_a_server_that_never_answers_is_given_up(w, monkeypatch):
    monkeypatch.setattr(limits, "RENDER_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        refused(w, from_git(w, {"url": f"git://127.0.0.1:{silent.getsockname()[1]}/a"}), "past the limit of 1s")


@pytest.mark.long
def test_a_token_in_the_place_of_a_user_name_is_in_no_message(w, repo):
    with git.over_https(w, repo) as server:
        place = git.source(w, server, username=None, password=None) | {"url": server.url.replace("//", "//canary@")}
        refused(w, from_git(w, place), f"cannot read {server.url}: could not read Password")


@pytest.mark.long
def test_a_command_takes_a_file_url_and_an_alias_of_the_users(w, repo, monkeypatch):
    (config := w.folder / "gitconfig").write_text(f'[url "{repo.folder.parent}/"]\ninsteadOf = work:\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    for url in (repo.folder.as_uri(), "work:repository"):
        repo.commit({"app/a.yaml": settings(w, url)})
        assert w.cli("apply", "-f", w.save(from_git(w, {"url": url}, state="enabled"))).returncode == 0
        assert value(w) == url


@pytest.mark.parametrize(
    ("given", "saying"),
    [
        ({"url": "https://me:canary@example.invalid/a"}, "must not hold a password"),
        ({"url": "--upload-pack=x"}, "must not start with a hyphen"),
        ({"url": "a", "branch": "-x"}, "a name that Git allows"),
        ({"url": "a", "commit": "abc123"}, "a whole commit hash"),
        ({"url": "a", "tag": "a", "branch": "b"}, "at most one of"),
    ],
)
@pytest.mark.long
def test_a_wrong_git_source_is_refused_with_its_place(w, given, saying):
    done = w.cli("validate", "-f", w.save(from_git(w, given)), offline=True)
    assert done.returncode == 2 and saying in done.stdout and "canary" not in done.stdout
