import asyncio
import gc
import time

import pytest
from cluster import claims, eventually, is_free, revoke

import dlock


def test_a_hold_outlasts_a_blocked_event_loop(name):
    async def main():
        async with dlock.AsyncClient() as client, client.lock(name, ttl=6) as hold:
            time.sleep(6.5)  # noqa: ASYNC251
            assert hold.valid

    asyncio.run(main())
    assert claims(name) == []


def test_a_time_out_around_a_wait_leaves_no_claim(client, name, caplog):
    async def main():
        async with dlock.AsyncClient() as waiter:
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(waiter.lock(name).acquire(), 0.3)

    with client.lock(name):
        asyncio.run(main())
    client.lock(name, timeout=20).acquire().release()
    gc.collect()
    assert "never retrieved" not in caplog.text


@pytest.mark.parametrize("is_revoked", [True, False])
def test_a_decorated_call_is_cancelled_and_keeps_the_lock_while_it_cleans_up(client, name, is_revoked):
    was_free = []

    async def main():
        async with dlock.AsyncClient() as async_client:
            holds = asyncio.Queue()

            @async_client.lock(name)
            async def work():
                holds.put_nowait(dlock.current_hold())
                try:
                    await asyncio.Event().wait()
                finally:
                    was_free.append(await asyncio.to_thread(is_free, client, name))

            call = asyncio.create_task(work())
            hold = await holds.get()
            revoke(hold) if is_revoked else call.cancel()
            with pytest.raises(dlock.LockLost if is_revoked else asyncio.CancelledError):
                await call

    asyncio.run(main())
    assert was_free == [False]
    eventually(lambda: claims(name) == [])


def test_a_decorated_call_gives_its_result(name):
    async def main():
        async with dlock.AsyncClient() as client:

            @client.lock(name)
            async def double(number):
                return number * 2

            return await asyncio.gather(*map(double, range(3)))

    assert asyncio.run(main()) == [0, 2, 4]


def test_a_decorated_call_may_end_its_own_hold(name):
    async def main():
        async with dlock.AsyncClient() as client:

            @client.lock(name)
            async def work():
                await dlock.current_hold().abandon("half done")
                await asyncio.sleep(0.1)
                raise KeyError

            await work()

    with pytest.raises(KeyError):
        asyncio.run(main())
    assert claims(name)[0]["spec"]["abandon"] == "half done"
