import asyncio
import sys
from contextlib import suppress

import pytest
from cluster import is_free

import dlock


def test_a_function_of_the_arguments_names_the_lock(client, name):
    def order(number, **_):
        return f"{name}:{number}"

    @client.lock_all(client.lock(order), client.lock(name))
    def ship(number, *, express=False):
        return [grant.lock for grant in dlock.current_hold().grants], express

    assert ship(1) == ([f"{name}:1", name], False)
    assert ship(number=2, express=True) == ([f"{name}:2", name], True)
    with pytest.raises(TypeError, match="only in a decorator"):
        client.lock(order).acquire()
    with pytest.raises(dlock.Invalid, match="ttl"):
        client.lock(order, ttl=0)
    with pytest.raises(dlock.Invalid, match="pass a str"):
        client.lock(lambda number: number)(print)(7)


def test_a_name_that_looks_like_a_template_stays_literal_with_a_warning(client, name, caplog):
    @client.lock(name + ":{id}")
    def ship(id):
        return dlock.current_hold().lock

    assert ship(7) == name + ":{id}" and "pass a function" in caplog.text


def test_a_call_is_skipped_only_if_its_own_lock_is_busy(client, name, monkeypatch):
    @client.try_lock(lambda work: name).skip_if_busy
    def call(work):
        return work()

    assert call(lambda: "ran") == "ran"
    with pytest.raises(dlock.LockBusy):
        call(client.try_lock(name).acquire)
    with client.lock(name) as hold:
        assert call(pytest.fail) is None
        monkeypatch.setenv("DLOCK_CLAIM", hold.claim)
        with pytest.raises(dlock.LockBusy, match="Deadlock"):
            call(pytest.fail)


def test_a_coroutine_is_named_and_skipped_in_the_same_way(client, name):
    async def main():
        async with dlock.AsyncClient() as async_client:

            @async_client.try_lock(lambda number: f"{name}-{number}").skip_if_busy
            async def ship(number):
                return dlock.current_hold().lock

            return [await ship(1), await ship(2)]

    with client.lock(f"{name}-1"):
        assert asyncio.run(main()) == [None, f"{name}-2"]


# Python 3.10 keeps no trace of a cancellation that a block has swallowed.
@pytest.mark.parametrize("form", ["decorator", "block"] if sys.version_info >= (3, 11) else ["decorator"])
def test_work_that_swallows_its_cancellation_records_no_key(client, name, form):
    async def main():
        async with dlock.AsyncClient() as async_client:
            request, has_begun = async_client.lock(name, once="v7"), asyncio.Event()

            async def work():
                with suppress(asyncio.CancelledError):
                    has_begun.set()
                    await asyncio.Event().wait()
                return "half done"

            async def in_block():
                async with request:
                    return await work()

            call = asyncio.create_task(in_block() if form == "block" else request(work)())
            await has_begun.wait()
            call.cancel()
            assert await call == "half done"

    asyncio.run(main())
    assert is_free(client, name)
    client.lock(name, once="v7").acquire().release()


def test_work_that_handles_a_time_out_of_its_own_records_its_key(client, name):
    async def main():
        async with dlock.AsyncClient() as async_client:

            @async_client.lock(name, once="v7")
            async def work():
                with suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(asyncio.Event().wait(), 0.001)

            await work()

    asyncio.run(main())
    with pytest.raises(dlock.AlreadyDone):
        client.lock(name, once="v7").acquire()
