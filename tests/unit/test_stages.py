"""fleet/stages.py and targets.py, and the schedules and versions that they use."""

from datetime import datetime
from itertools import pairwise

import pytest

from addonctl.fleet import targets
from addonctl.fleet.record import Record, StageState
from addonctl.fleet.rollout import advance, approved
from addonctl.fleet.stages import ClusterStatus
from addonctl.model import expressions
from addonctl.model.errors import InvalidInput
from addonctl.model.policies import Rollout, Stage
from addonctl.model.revision import Pin, Revision

A, B, C = (Revision({"namespace": name}) for name in "abc")
NIGHTLY = {"cron": "0 2 * * *", "duration": "1h"}
TWO_AM = 2 * 3600


class Fleet:
    """A cluster's stage is the first letter of its name. Each is ready on its revision by the next step."""

    def __init__(self, *names, policy=None, **stages):
        listed = [{"name": name, "selector": {"matchLabels": {"stage": name}}} | each for name, each in stages.items()]
        self.policy = Rollout.model_validate({"maxInProgress": 1, "stages": listed} | (policy or {}))
        self.record, self.odd, self.now = targets.first_record(A, {}, ""), {}, 1000
        self.running = dict.fromkeys(names, A.name)
        self.publish(A)

    def stage(self, name):
        return self.policy.stage_of({"stage": name[0]})

    def publish(self, revision):
        self.record = targets.with_latest(self.record, revision, "someone", self.now)
        return self.settle()

    def settle(self, seconds=0):
        self.now += seconds
        for _ in range(20):
            clusters = {
                name: ClusterStatus(each, "ready", stage=self.stage(name))._replace(**self.odd.get(name, {}))
                for name, each in self.running.items()
            }
            progress = advance(self.record, clusters, self.policy, self.now)
            self.record = Record.decode(progress.record.encode())
            present = (name for name, each in clusters.items() if not each.away)
            self.running |= {name: self.record.revision_for(name, self.stage(name)) for name in present}
        return [progress.phase, *(f"{each.stage} {each.gate}" for each in progress.waits)]

    def on(self, revision):
        return sorted(name for name, each in self.running.items() if each == revision.name)


def test_stages_go_in_their_order_and_the_rest_comes_last():
    fleet = Fleet("a1", "p1", "s1", "s2", s={"soak": "1m"}, p={"soak": "1m"})
    assert (fleet.publish(B), fleet.on(B)) == (["progressing", "s soak"], ["s1", "s2"])
    assert (fleet.settle(60), fleet.on(B)) == (["progressing", "s soak"], ["s1", "s2"])
    assert (fleet.settle(1), fleet.on(B)) == (["progressing", "p soak"], ["p1", "s1", "s2"])
    assert (fleet.settle(61), fleet.on(A)) == (["complete"], [])


def test_a_stages_own_limit_takes_the_place_of_the_rollouts():
    fleet = Fleet("p1", "p2", "p3", "s1", "s2", "s3", s={"maxInProgress": 2}, p={})
    fleet.odd = {name: {"phase": "progressing"} for name in fleet.running}
    assert (fleet.publish(B), fleet.on(B)) == (["progressing"], ["s1", "s2"])
    fleet.odd = {name: each for name, each in fleet.odd.items() if name.startswith("p")}
    assert (fleet.settle(), fleet.on(A)) == (["progressing"], ["p2", "p3"])


@pytest.mark.parametrize("odd", [{"phase": "progressing"}, {"phase": "failed"}, {"away": True}, {"revision": A.name}])
@pytest.mark.parametrize("tolerated", [1, 5])
def test_a_soak_starts_again_when_a_cluster_stops_being_ready(odd, tolerated):
    fleet = Fleet("p1", "s1", "s2", s={"soak": "1m"}, policy={"maxFailures": tolerated})
    fleet.publish(B)
    fleet.odd["s2"] = odd
    fleet.settle(50)
    fleet.odd.clear()
    fleet.settle(5)
    assert (fleet.settle(59), fleet.on(A)) == (["progressing", "s soak"], ["p1"])
    assert fleet.settle(2) == ["complete"]


def test_a_stage_that_is_empty_is_left_out_and_one_that_is_emptied_does_not_pass():
    assert Fleet("p1", s={"soak": "1h", "approval": True}).publish(B) == ["complete"]
    fleet = Fleet("p1", "s1", s={"soak": "1m"})
    fleet.publish(B)
    del fleet.running["s1"]
    assert (fleet.settle(3600), fleet.on(B)) == (["progressing", "s clusters"], [])


def test_an_approved_failure_lets_its_stage_pass():
    fleet = Fleet("p1", "s1", s={})
    fleet.odd["s1"] = {"down": True}
    assert fleet.publish(B) == ["halted"]
    fleet.record = approved(fleet.record, ["s1"])
    assert (fleet.settle(), fleet.on(A)) == (["complete"], [])


def test_an_approval_does_not_come_back_with_its_revision():
    fleet = Fleet("p1", "s1", s={}, p={"approval": True, "windows": [NIGHTLY]})
    assert fleet.publish(B) == ["progressing", "p approval"]
    fleet.record.stages["p"] = StageState(approved=True)
    assert fleet.settle() == ["progressing", "p window"]
    assert fleet.publish(C) == fleet.publish(B) == ["progressing", "p approval"]


def test_changing_a_clusters_stage_moves_it_only_through_the_rollout():
    fleet = Fleet("p1", "p2", "s1", s={}, p={"approval": True})
    fleet.publish(B)
    assert [fleet.record.revision_for(*each) for each in (("p1", "s"), ("s1", "p"))] == [A.name, B.name]
    assert [fleet.record.revision_for("new", each) for each in "sp"] == [B.name, A.name]


def test_a_new_cluster_that_is_not_ready_yet_is_no_failure():
    fleet = Fleet("p1", "s1", s={}, p={"approval": True})
    fleet.publish(B)
    fleet.running["s2"], fleet.odd["s2"] = "", {"away": True, "down": True}
    assert fleet.settle() == ["progressing", "p approval"]
    fleet.odd.clear()
    assert (fleet.settle(), fleet.on(B)) == (["progressing", "p approval"], ["s1", "s2"])


def test_a_cluster_that_missed_its_window_waits_for_the_next():
    fleet = Fleet("p1", "p2", p={"windows": [NIGHTLY]})
    fleet.odd["p2"] = {"away": True}
    assert fleet.publish(B) == ["progressing", "p window"]
    assert (fleet.settle(TWO_AM), fleet.on(B)) == (["complete"], ["p1"])
    fleet.settle(3600)
    fleet.odd.clear()
    assert (fleet.settle(), fleet.on(B)) == (["complete", "p window"], ["p1"])
    assert (fleet.settle(23 * 3600), fleet.on(B), list(fleet.record.specs)) == (["complete"], ["p1", "p2"], [B.name])


def test_a_first_install_that_failed_gets_the_mended_revision_outside_the_window():
    fleet = Fleet("p1", "p2", p={"windows": [NIGHTLY]})
    fleet.odd["p2"] = {"installed": False}
    assert (fleet.publish(B), fleet.on(B)) == (["progressing", "p window"], ["p2"])


def test_a_rollback_passes_every_gate_and_no_more_clusters_at_a_time():
    fleet = Fleet("p1", "p2", "s1")
    fleet.publish(B)
    fleet.policy = Fleet(s={"soak": "1h"}, p={"approval": True, "windows": [NIGHTLY]}).policy
    fleet.record = targets.rolled_back(fleet.record.with_revision(A.name, A), A.name, "cli", 0)
    fleet.odd["s1"] = {"phase": "progressing"}
    assert (fleet.settle(), fleet.on(A), fleet.record.revision_for("new", "p")) == (["progressing"], ["s1"], A.name)
    fleet.odd.clear()
    assert (fleet.publish(B), fleet.on(B)) == (["complete"], [])
    assert [(each.ending, each.rollback) for each in fleet.record.history[1:]] == [
        ("rolled-back", False),
        ("complete", True),
    ]
    assert (fleet.publish(C), fleet.on(C)) == (["progressing", "s soak"], ["s1"])


def test_a_revision_keeps_its_name_when_it_gets_its_pins_and_when_its_source_is_away():
    first, second = (Revision(A.spec, pins={"": Pin("1", each)}) for each in "xy")
    fleet = Fleet("p1", p={"approval": True})
    assert (fleet.publish(first), fleet.record.latest, len(fleet.record.history)) == (["complete"], A.name, 1)
    assert fleet.publish(second) == fleet.publish(A) == ["progressing", "p approval"]
    assert fleet.record.revision(fleet.record.target) == second


def test_the_history_has_the_last_ten():
    fleet = Fleet("p1")
    for number in range(12):
        fleet.publish(Revision({"namespace": f"n{number}"}))
    assert [each.number for each in fleet.record.history] == list(range(4, 14))
    assert len(fleet.record.snapshots()) == 10


@pytest.mark.parametrize(
    ("cron", "zone", "now", "opens"),
    [
        ("0 2 * * 2-4", "Europe/Berlin", "2026-01-06T00:59:59Z", "2026-01-06T01:00:00Z"),
        ("0 2 * * 2-4", "Europe/Berlin", "2026-01-06T01:00:00Z", None),
        ("0 2 * * 2-4", "Europe/Berlin", "2026-01-08T02:00:00Z", "2026-01-13T01:00:00Z"),
        ("0 2 * * 2-4", "Europe/Berlin", "2026-07-06T12:00:00Z", "2026-07-07T00:00:00Z"),
        ("30 23 * * MON", "Asia/Kolkata", "2026-01-05T18:59:59Z", None),
        # The clocks go from 02:00 to 03:00, and the window still opens that night.
        ("30 2 * * *", "Europe/Berlin", "2026-03-28T12:00:00Z", "2026-03-29T01:00:00Z"),
        ("30 1 * * *", "Europe/Berlin", "2026-03-29T01:29:59Z", None),
        # The clocks go from 03:00 back to 02:00, and it opens once.
        ("15 2 * * *", "Europe/Berlin", "2026-10-24T12:00:00Z", "2026-10-25T00:15:00Z"),
        ("15 2 * * *", "Europe/Berlin", "2026-10-25T01:14:59Z", None),
        ("15 2 * * *", "Europe/Berlin", "2026-10-25T01:20:00Z", "2026-10-26T01:15:00Z"),
        ("15 2 * * *", "Europe/Berlin", "2026-10-25T02:05:00Z", "2026-10-26T01:15:00Z"),
    ],
)
def test_a_window_of_one_hour_opens_by_local_time(cron, zone, now, opens):
    stage = Stage.model_validate({"name": "p", "windows": [{"cron": cron, "duration": "1h", "timeZone": zone}]})
    assert stage.opens_at(datetime.fromisoformat(now).timestamp()) == datetime.fromisoformat(opens or now).timestamp()


def test_versions_compare_as_semver_says():
    ordered = ["0.9", "1.0.0-2", "1.0.0-11", "1.0.0-a", "1.0.0-a.1", "1.0.0-a.b", "1.0.0-a-b", "v1", "1.9.0", "1.10.0"]
    for low, high in pairwise(ordered):
        data = {"a": low, "b": high}
        assert expressions.evaluate("semver(a) < semver(b) && semver(b).isGreaterThan(semver(a))", data), data
        assert expressions.evaluate("semver(a).isLessThan(semver(b)) && semver(a).compareTo(semver(b)) == -1", data)
    assert expressions.evaluate('[semver(a).minor(), semver(a) == semver("1.31.2")]', {"a": "v1.31.2+k3s1"}) == [
        31,
        True,
    ]
    assert expressions.evaluate("isSemver(a)", {"a": "latest"}) is False
    for wrong in ('semver(a) > "1.2"', 'semver(a) > semver("1")'):
        with pytest.raises(InvalidInput):
            expressions.evaluate(wrong, {"a": "latest"})


@pytest.mark.parametrize("leaving", [["p1", "p2"], ["p1", "p2", "s1"]])
@pytest.mark.parametrize("early", [False, True])
def test_clusters_that_drop_out_before_their_turn_find_their_stages_gate_when_they_return(leaving, early):
    fleet = Fleet("p1", "p2", "s1", s={"soak": "1m"}, p={"approval": True})
    fleet.publish(B)
    fleet.settle(0 if early else 61)
    gone = {name: fleet.running.pop(name) for name in leaving}
    assert fleet.settle(61)[0] == "progressing"
    fleet.running |= gone
    fleet.settle()
    assert (fleet.settle(61), fleet.on(B)) == (["progressing", "p approval"], ["s1"])


def test_a_stage_in_which_the_addon_has_been_disabled_holds_nothing_up():
    fleet = Fleet("p1", "s1", s={}, p={"approval": True})
    fleet.publish(B)
    staging = {"s1": ClusterStatus(B.name, "ready", stage="s")}
    assert advance(fleet.record, staging, fleet.policy, fleet.now, disabled=["p1"]).phase == "complete"
