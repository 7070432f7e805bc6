"""concurrency.py."""

import asyncio

import pytest

from addonctl.concurrency import WideningSlots, together


async def fail():
    raise LookupError


async def test_the_first_error_is_raised_as_itself_and_ends_the_rest():
    with pytest.raises(LookupError):
        await together([asyncio.Event().wait(), fail()])
    assert asyncio.all_tasks() == {asyncio.current_task()}
    assert not asyncio.current_task().cancelling()


async def test_a_cancellation_that_arrives_with_an_error_is_not_lost():
    async def cancel_and_fail():
        caller.cancel()
        await fail()

    caller = asyncio.create_task(together([cancel_and_fail()]))
    await asyncio.wait([caller])
    assert caller.cancelled()


async def test_slots_widen_while_callers_queue_and_no_further_than_the_most():
    slots, inside, leave = WideningSlots(2, 5, 0), [], asyncio.Event()

    async def hold():
        async with slots:
            inside.append(True)
            await leave.wait()

    holders = [asyncio.create_task(hold()) for _ in range(9)]
    await asyncio.sleep(0)
    assert len(inside) == 2
    for _ in range(50):
        await asyncio.sleep(0)
    assert len(inside) == 5
    leave.set()
    await asyncio.wait(holders)
    assert len(inside) == 9


async def test_slots_stay_few_once_the_queue_is_gone():
    slots = WideningSlots(1, 5, 0.05)
    async with slots:
        queued = asyncio.create_task(slots.__aenter__())
        await asyncio.sleep(0)
        queued.cancel()
        await asyncio.sleep(0.1)
        late = asyncio.create_task(slots.__aenter__())
        await asyncio.sleep(0)
        assert not late.done()
    await late
