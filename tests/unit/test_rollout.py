"""fleet/rollout.py and shards.py."""

import gzip

import pytest

from addonctl.fleet.record import Record
from addonctl.fleet.rollout import advance
from addonctl.fleet.shards import Shard
from addonctl.fleet.stages import ClusterStatus
from addonctl.fleet.targets import first_record, with_latest
from addonctl.model.policies import Rollout
from addonctl.model.revision import Revision

OLD, NEW, NEWER = ({"namespace": name} for name in ("old", "new", "newer"))


def revision_of(spec):
    return Revision(spec).name


GOOD = Record(revision_of(OLD), {revision_of(OLD): OLD})


def step(record, spec, clusters, **policy):
    """Each cluster is its spec and phase, and "away" or "down" if it is. None is one that is not enabled."""
    statuses = {
        f"c{n}": ClusterStatus(revision_of(each[0]), each[1], "away" in each or "down" in each, "down" in each)
        for n, each in enumerate(clusters)
        if each
    }
    record = with_latest(record or first_record(Revision(spec), {}, ""), Revision(spec), "someone", 0)
    return advance(record, statuses, Rollout.model_validate({"maxInProgress": 2} | policy))


def is_at_rest_on(record, spec):
    return (record.good, record.specs, record.reached) == (revision_of(spec), {revision_of(spec): spec}, {})


def on(progress, spec):
    return sorted(name for name, revision in progress.record.reached.items() if revision == revision_of(spec))


@pytest.mark.parametrize(("limit", "reached"), [(2, 2), ("10%", 1), ("50%", 3), ("100%", 5)])
def test_only_so_many_are_in_progress(limit, reached):
    first = step(GOOD, NEW, [(OLD, "ready")] * 5, maxInProgress=limit)
    assert (first.phase, len(on(first, NEW))) == ("progressing", reached)
    assert step(first.record, NEW, [(OLD, "ready")] * 5, maxInProgress=limit).record == first.record


def test_health_opens_the_way_and_the_last_cluster_makes_the_revision_good():
    progress = step(GOOD, NEW, [(OLD, "ready")] * 3)
    assert on(step(progress.record, NEW, [(NEW, "progressing")] * 2 + [(OLD, "ready")]), NEW) == ["c0", "c1"]
    progress = step(progress.record, NEW, [(NEW, "ready"), (NEW, "progressing"), (OLD, "ready")])
    assert (on(progress, NEW), progress.record.revision_for("newly enabled", "")) == (["c0", "c1", "c2"], GOOD.good)
    progress = step(progress.record, NEW, [(NEW, "ready")] * 3)
    assert progress.phase == "complete" and is_at_rest_on(progress.record, NEW)


@pytest.mark.parametrize(("most", "phase"), [(0, "halted"), (1, "halted"), (2, "progressing")])
@pytest.mark.parametrize("bad", ["failed", "blocked"])
def test_failures_halt(most, phase, bad):
    record = step(GOOD, NEW, [(OLD, "ready")] * 4).record
    progress = step(record, NEW, [(NEW, "ready"), (NEW, bad), (OLD, "ready"), (OLD, "ready")], maxFailures=most)
    assert (progress.phase, progress.failed, len(on(progress, NEW))) == (phase, ("c1",), 2 if phase == "halted" else 4)


def test_a_new_revision_goes_to_the_broken_first_and_a_revert_to_all_at_once():
    record = step(GOOD, NEW, [(OLD, "ready")] * 3).record
    halted = [(NEW, "ready"), (NEW, "failed"), (OLD, "ready")]
    progress = step(record, NEWER, halted, maxInProgress=1)
    assert (on(progress, NEWER), on(progress, NEW), len(progress.record.specs)) == (["c1"], ["c0"], 3)
    assert step(progress.record, NEWER, [halted[0], (NEWER, "failed"), halted[2]]).phase == "halted"
    assert is_at_rest_on(step(record, OLD, halted).record, OLD)


def test_clusters_that_are_away_or_were_already_failing_hold_nothing_up_and_prove_nothing():
    progress = step(GOOD, NEW, [(OLD, "failed", "away"), (OLD, "blocked"), (OLD, "ready")])
    assert on(progress, NEW) == ["c1", "c2"]
    assert step(progress.record, NEW, [(OLD, "failed", "away"), (NEW, "blocked"), (NEW, "ready")]).phase == "complete"
    assert step(progress.record, NEW, [(OLD, "failed", "away"), (NEW, "blocked")]).record.good == GOOD.good
    assert step(GOOD, NEW, []).phase == step(None, NEW, [(OLD, "ready")]).phase == "complete"


@pytest.mark.parametrize("spec", [NEW, NEWER])
def test_a_cluster_that_was_failing_counts_again_once_it_has_been_ready(spec):
    rest = [(OLD, "ready")] * 4
    record = step(GOOD, NEW, [(OLD, "failed"), (OLD, "ready"), *rest]).record
    record = step(record, NEW, [(NEW, "ready"), (NEW, "progressing"), *rest]).record
    record = step(record, spec, [(NEW, "ready"), (NEW, "progressing"), *rest]).record
    assert step(record, spec, [(spec, "failed"), (spec, "progressing"), *rest]).phase == "halted"


@pytest.mark.parametrize("later", [(NEW, "failed", "away"), (NEW, "failed", "down"), (NEW, "progressing"), None])
def test_a_halt_lasts_until_the_failed_cluster_is_ready(later):
    rest = [(OLD, "ready")] * 2
    record = step(GOOD, NEW, [(OLD, "ready"), *rest], maxInProgress=1).record
    record = Record.decode(step(record, NEW, [(NEW, "failed"), *rest]).record.encode())
    progress = step(record, NEW, [later, *rest])
    assert (progress.phase, progress.failed, on(progress, NEW)) == ("halted", ("c0",), ["c0"])
    assert on(step(progress.record, NEW, [(NEW, "ready"), *rest]), NEW) == ["c0", "c1", "c2"]
    assert step(progress.record, NEWER, [later, *rest]).phase == "progressing"


@pytest.mark.parametrize("last", [(OLD, "ready"), (NEW, "progressing"), (NEW, "ready")])
def test_a_cluster_that_goes_down_on_the_new_revision_is_a_failure(last):
    record = step(GOOD, NEW, [(OLD, "ready")] * 3, maxInProgress=1).record
    progress = step(record, NEW, [(*last, "down"), (OLD, "ready"), (OLD, "ready")])
    assert (progress.phase, on(progress, NEW)) == ("halted", ["c0"])


@pytest.mark.parametrize("later", [(NEW, "progressing", "away"), None])
def test_a_cluster_keeps_its_place_until_it_has_been_ready(later):
    record = step(GOOD, NEW, [(OLD, "ready")] * 2, maxInProgress=1).record
    progress = step(record, NEW, [later, (OLD, "ready")], maxInProgress=1)
    assert (progress.phase, progress.absent, on(progress, NEW)) == ("progressing", ("c0",), ["c0"])
    record = step(record, NEW, [(NEW, "ready"), (OLD, "ready")], maxInProgress=1).record
    assert step(record, NEW, [None, (NEW, "ready")]).phase == "complete"


def test_what_a_later_release_has_stored_in_a_record_survives():
    later = Record.decode(gzip.compress(gzip.decompress(GOOD.encode()).replace(b"{", b'{"stage": "prod", ', 1)))
    for clusters in ([(OLD, "ready")], []):
        assert b'"stage":"prod"' in gzip.decompress(step(later, NEW, clusters).record.encode())


def test_a_damaged_or_newer_record_is_not_used():
    text = gzip.decompress(GOOD.encode())
    assert Record.decode(GOOD.encode()) == GOOD
    for data in (
        b"",
        b"junk",
        gzip.compress(b"[" * 5000),
        gzip.compress(text.replace(b'"reached":{}', b'"reached":[1]')),
        gzip.compress(text.replace(b'"format":1', b'"format":2')),
        gzip.compress(text.replace(b'"good":"', b'"good":"x')),
    ):
        assert Record.decode(data) is None


def test_each_cluster_has_one_shard_and_a_new_shard_only_takes():
    def shards(count):
        return {name: [i for i in range(count) if Shard(i, count).has(name)] for name in map(str, range(2000))}

    three, four = shards(3), shards(4)
    assert all(len(each) == 1 for each in four.values())
    assert all(four[name] in (three[name], [3]) for name in three)
    assert 400 < sum(each == [3] for each in four.values()) < 600
