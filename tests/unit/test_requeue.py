import time

from addonctl.controller.reconciler.delay import RemovalDelay
from addonctl.controller.reconciler.requeue import RequeueState
from addonctl.controller.reconciler.state import ClusterState
from addonctl.engine.events import Done
from addonctl.model.results import AddonResult, Phase
from addonctl.model.state import State


def test_a_burst_of_events_does_not_put_off_the_look_at_a_workloads_pods():
    requeue, result = RequeueState(RemovalDelay(0)), AddonResult("app", State.ENABLED, Phase.PROGRESSING)
    assert all(8 <= requeue.next_pass(Done(), result, 600, unreachable=False)[0] <= 10 for _ in range(20))
    requeue.polling_since -= 3600
    assert 96 <= requeue.next_pass(Done(), result, 600, unreachable=False)[0] <= 120


def test_a_clusters_resyncs_fall_together_and_are_spread_over_the_period(monkeypatch):
    state, due = ClusterState("one"), set()
    for now in (1000, 1007, 1400):
        monkeypatch.setattr(time, "monotonic", lambda now=now: now)
        due.add(round((now + state.until_resync(600)) % 600, 3))
    assert len(due) == 1
    delays = [ClusterState(str(number)).until_resync(600) for number in range(500)]
    assert 120 <= min(delays) < 180 and 660 < max(delays) <= 720
