"""concurrency.py."""

import asyncio

import pytest

from addonctl.concurrency import Limiter, together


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


async def test_slow_callers_let_others_in_and_no_further_than_the_most():
    slots, inside, leave = Limiter(2, patience=0, most=5), [], asyncio.Event()

    async def hold():
        async with slots.slot():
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


async def test_a_slow_caller_counts_for_as_long_as_the_resource_is_busy():
    busy = [True]
    slots = Limiter(1, patience=0.01, busy=lambda: bool(busy))

    async def enter():
        async with slots.slot():
            pass

    async with slots.slot():
        late = asyncio.create_task(enter())
        await asyncio.sleep(0.1)
        assert not late.done()
        busy.clear()
        await asyncio.wait_for(late, 10)
