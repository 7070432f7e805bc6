"""The cache only saves time: it may be lost, damaged or full, and it does not grow without end."""

import os
import shutil
import subprocess

import pytest

from addonctl.model import limits
from addonctl.sources.disk import DiskCache
from tests.support import servers
from tests.support.bystanders import arrives, repairs
from tests.support.controllers import controller, put, reaches
from tests.support.marks import long

ECHO = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {key: {{ quote .Values.key }}}\n"
ARCHIVE_BYTES = 100_000
SPOILS = {
    "emptied": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "overwritten": lambda data: b"x" * len(data),
}


@pytest.fixture
def cache(private_home):
    return private_home / "addonctl_cache_dir"


@pytest.fixture
def published(w):
    """Publishes a version of a chart, and gives the addon that is pinned to it."""
    folder = w.folder / "repository"
    folder.mkdir()
    with servers.file_server(folder) as (url, _):

        def publish(version="1.0.0"):
            chart = w.chart_folder(ECHO, chart_version=version)
            (chart / "ballast").write_bytes(os.urandom(ARCHIVE_BYTES))
            for arguments in (["package", chart, "--destination", folder], ["repo", "index", folder, "--url", url]):
                subprocess.run(["helm", *arguments], check=True, capture_output=True)
            source = {"helm": {"chart": "app", "repository": url, "version": version}}
            return w.document(source, state="enabled", values={"key": version})

        yield publish


def files(folder):
    return [each for each in folder.rglob("*") if each.is_file()]


def damage(cache, how):
    assert files(cache / "charts")
    if how == "deleted":
        shutil.rmtree(cache)
    for each in files(cache):
        each.write_bytes(SPOILS[how](each.read_bytes()))


@pytest.mark.parametrize("how", ["emptied", *long("truncated", "overwritten")])
def test_a_damaged_archive_is_fetched_again(w, published, cache, how):
    addon = published()
    w.enable(addon)
    damage(cache, how)
    w.api.delete(w.config_map())
    w.enable(addon)
    assert w.api.get(w.config_map())["data"] == {"key": "1.0.0"}


@pytest.mark.parametrize("how", ["deleted", *long("emptied", "truncated")])
def test_a_controller_that_loses_its_cache_repairs_and_upgrades_at_once(home, published, cache, how):
    w, addon = home, published()
    with controller(w):
        reaches(w, put(w, addon), "ready")
        damage(cache, how)
        repairs(w, w.config_map(), 15)
        put(w, addon, values={"key": "new"})
        arrives(w, w.config_map(key="new"), 15)


def test_a_full_disk_leaves_no_partial_file(w, published, cache, monkeypatch):
    file = w.save(published())
    whole = (w.folder / "repository" / "app-1.0.0.tgz").read_bytes()
    # No file of addonctl's own can be as large as the archive. Helm's can, and Python must not cut its bytecode short.
    w.wrap(monkeypatch, "helm", "ulimit -S -f unlimited")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    limited = ["sh", "-c", 'ulimit -S -f 64 && exec "$@"', "sh", *w.command("apply", "-f", file)]
    done = subprocess.run(limited, capture_output=True, text=True, timeout=60)
    assert "Traceback" not in done.stderr
    if done.returncode:
        assert (done.returncode, "File too large" in done.stdout, w.writes()) == (1, True, []), done.stdout
    else:
        assert w.api.alive(w.config_map())
    assert [each for each in files(cache) if whole.startswith(each.read_bytes())] == []
    assert w.cli("apply", "-f", file).returncode == 0


@pytest.mark.long
def test_a_cache_that_cannot_be_made_is_done_without_or_named(w, published, cache):
    addon = published()
    cache.parent.mkdir(exist_ok=True)
    cache.write_text("a file in the way")
    result = w.attempt(addon)
    assert result.phase == "ready" or str(cache) in result.message


def test_the_cache_stays_within_its_limit(w, published, cache, monkeypatch):
    most = ARCHIVE_BYTES * 5 // 2
    monkeypatch.setattr(limits, "CACHE_BYTES", most)
    addons = [published(f"1.0.{number}") for number in range(3)]
    for addon in (*addons, addons[0]):
        w.enable(addon)
        assert w.api.get(w.config_map())["data"] == addon["spec"]["values"]
        assert 0 < sum(each.stat().st_size for each in files(cache / "charts")) <= most


def test_a_file_that_addonctl_has_not_written_is_never_evicted(cache, monkeypatch):
    monkeypatch.setattr(limits, "CACHE_BYTES", 1)
    (cache / "charts").mkdir(parents=True)
    (cache / "charts" / "mine-1.0.0.tgz").write_text("the user's")
    DiskCache().write(f"charts/{'a' * 24}.tgz", b"ours")
    assert [each.name for each in files(cache / "charts")] == ["mine-1.0.0.tgz"]
