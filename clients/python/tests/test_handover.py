"""What the conformance suite cannot see of handing over and inspecting: the blocking client, and `with`."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster import PATIENCE, is_free, revoke

import dlock


def test_a_block_that_hands_its_hold_over_ends_nothing(client, name):
    with client.lock(name, once="v7") as hold:
        text = hold.hand_over()
    hold.done()
    assert not hold.valid and not is_free(client, name)
    with pytest.raises(dlock.LockLost, match="handed over"):
        hold.hand_over()

    async def finish():
        async with dlock.AsyncClient() as other, await other.take_over(f" {text}\n") as taken:
            assert (await other.inspect(name)).holders[0].token == taken.token == hold.token

    asyncio.run(finish())
    with pytest.raises(dlock.AlreadyDone):
        client.lock(name, once="v7").acquire()


def test_of_several_uses_of_a_text_one_gets_a_hold_that_hears_of_its_loss(client, name):
    text = client.lock(name, ttl=600).acquire().hand_over()
    with ThreadPoolExecutor(4) as pool:
        uses = [pool.submit(client.take_over, text) for _ in range(4)]
    [hold] = [use.result() for use in uses if not use.exception()]
    assert [use.exception().reason for use in uses if use.exception()] == ["TakenOver"] * 3
    revoke(hold)
    assert hold.wait_lost(PATIENCE).reason == "Revoked"
    with pytest.raises(dlock.LockLost, match="maintenance"):
        hold.hand_over()


@pytest.mark.parametrize("text", [None, "", "NS_db_1", "NS_a/b_1_0", "NS_db_١_0", "NS_db_1_G", "elsewhere_db_1_0"])
def test_a_bad_text_is_invalid(client, text):
    with pytest.raises(dlock.Invalid):
        client.take_over(text and text.replace("NS", client.namespace))


def test_a_lock_with_an_awkward_name_is_inspected(client, name):
    name += r" a\b,c=d+e&f"
    assert client.inspect(name) is None
    with client.lock(name, holder="ann", note="why") as hold:
        report = client.inspect(name)
    [holder] = report.holders
    assert (report.lock, report.phase, report.token, report.queue) == (name, "Held", hold.token, ())
    assert (holder.claim, holder.holder, holder.note) == (hold.claim, "ann", "why") and holder.acquired_at.tzinfo
