"""concurrency.py."""

import asyncio

import pytest

from addonctl.concurrency import together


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
