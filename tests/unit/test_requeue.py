from addonctl.controller.reconciler.delay import RemovalDelay
from addonctl.controller.reconciler.requeue import RequeueState
from addonctl.engine.events import Done
from addonctl.model.results import AddonResult, Phase
from addonctl.model.state import State


def test_a_burst_of_events_does_not_put_off_the_look_at_a_workloads_pods():
    requeue, result = RequeueState(RemovalDelay(0)), AddonResult("app", State.ENABLED, Phase.PROGRESSING)
    assert all(8 <= requeue.next_pass(Done(), result, 600, unreachable=False)[0] <= 10 for _ in range(20))
    requeue.polling_since -= 3600
    assert 96 <= requeue.next_pass(Done(), result, 600, unreachable=False)[0] <= 120
