"""The conformance suite's driver. dlock's tests/conformance/README.md has its protocol."""

import asyncio
import json
import math
import re
import sys
import threading
import time

from words import describe_error, without_nulls

import dlock

DURATIONS = {"ttl", "timeout", "min_hold", "remember_for"}


def say(name, event, **fields):
    print(json.dumps(without_nulls({"id": name, "event": event, **fields})), flush=True)


def seconds(millis):
    return math.inf if millis == "never" else millis and millis / 1000


class Driver:
    def __init__(self):
        self.client = dlock.AsyncClient()
        self.holds = {}
        # Each acquires, and then waits for the loss.
        self.tasks = {}
        self.endings = set()

    def obey(self, order):
        name, op = order["id"], order["op"]
        if op == "acquire":
            task = self.tasks[name] = asyncio.create_task(self.acquire(name, order))
            task.add_done_callback(lambda _: self.note_end(name, task))
        elif op == "cancel":
            if name in self.tasks and name not in self.holds:
                self.tasks[name].cancel("Cancelled")
        elif op == "check":
            left = self.holds[name].valid_for
            say(name, "checked", valid=left > 0, validFor=None if left == math.inf else int(left * 1000))
        else:
            task = asyncio.create_task(self.change(name, order))
            self.endings.add(task)
            task.add_done_callback(self.endings.discard)

    def note_end(self, name, task):
        del self.tasks[name]
        if task.cancelled():
            say(name, "failed", error={"kind": "Cancelled"})
        else:
            task.result()

    def request(self, lock):
        options = {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in lock.items()}
        options |= {key: seconds(options[key]) for key in DURATIONS & options.keys()}
        if "reenter" in options:
            options["reenter"] = self.holds[options["reenter"]]
        return self.client.lock(options.pop("lock"), **options)

    async def acquire(self, name, order):
        began = time.perf_counter()
        try:
            requests = [self.request(lock) for lock in order["locks"]]
            if len(requests) > 1:
                requests = [self.client.lock_all(*requests, timeout=seconds(order.get("timeout")))]
            hold = self.holds[name] = await requests[0].acquire()
        except dlock.LockError as error:
            return say(name, "failed", error=describe_error(error))
        micros = int((time.perf_counter() - began) * 1e6)
        holds = [{**vars(grant), "itemData": grant.item and dict(grant.item_data)} for grant in hold.grants]
        say(name, "granted", holds=[it | {"item_data": None} for it in holds], micros=micros)
        loss = await hold.wait_lost()
        if name in self.holds:
            say(name, "lost", error=describe_error(loss))

    async def change(self, name, order):
        op, error = order["op"], None
        try:
            if op == "extend":
                await self.holds[name].extend_ttl(seconds(order["ttl"]))
            else:
                hold = self.holds.pop(name)
                await (hold.abandon(order["reason"]) if op == "abandon" else getattr(hold, op)())
        except dlock.LockError as cause:
            error = describe_error(cause)
        say(name, "extended" if op == "extend" else "ended", error=error)


async def main():
    driver, loop, finished = Driver(), asyncio.get_running_loop(), asyncio.Event()

    def read_orders():
        for line in sys.stdin:
            loop.call_soon_threadsafe(driver.obey, json.loads(line))
        loop.call_soon_threadsafe(finished.set)

    threading.Thread(target=read_orders, daemon=True).start()
    say(None, "ready")
    await finished.wait()
    await driver.client.close()


if sys.argv[1:] == ["replay"]:
    import replay

    replay.main()
else:
    asyncio.run(main())
