"""Carries out orders, with either kind of client."""

import dataclasses
import inspect
import json
import math
import re
import sys
import time

from words import describe_error, without_nulls

import dlock

DURATIONS = {"ttl", "timeout", "min_hold", "remember_for"}


def say(name, event, **fields):
    words = without_nulls({"id": name, "event": event, **fields})
    print(json.dumps(words, default=lambda moment: moment.isoformat()), flush=True)


def seconds(millis):
    return math.inf if millis == "never" else millis and millis / 1000


def in_camel_case(fields):
    return {re.sub("_(.)", lambda found: found[1].upper(), key): value for key, value in fields}


async def result(of_call):
    return await of_call if inspect.isawaitable(of_call) else of_call


class Driver:
    def __init__(self, make_client, spawn):
        """`spawn` starts a coroutine, tells a callback at its end whether it was cancelled, and gives a canceller."""
        self.spawn = spawn
        self.events = []
        self.holds = {}
        self.ended = set()
        # Of the orders that are under way.
        self.cancellers = {}
        try:
            self.client = make_client(observer=self.events.append)
        except dlock.LockError as error:
            say(None, "failed", error=describe_error(error))
            sys.exit(1)
        say(None, "ready")

    def obey(self, line):
        order = json.loads(line)
        name, op = order["id"], order["op"]
        if op == "cancel":
            if name in self.cancellers and name not in self.holds:
                self.cancellers[name]()
        elif op == "check":
            left = self.holds[name].valid_for
            say(name, "checked", valid=left > 0, validFor=None if left == math.inf else int(left * 1000))
        elif op == "observed":
            changes = [{"elapsed": int(it.elapsed * 1000), "error": describe_error(it.error)} for it in self.events[:]]
            say(name, "observed", events=[vars(it) | change for it, change in zip(self.events, changes, strict=False)])
        else:
            key, work = (name, self.acquire) if op in ("acquire", "takeOver") else (object(), self.call)
            self.cancellers[key] = self.spawn(work(name, order), lambda was_cancelled: self.forget(key, was_cancelled))

    def forget(self, name, was_cancelled):
        del self.cancellers[name]
        if was_cancelled and isinstance(name, str):
            say(name, "failed", error={"kind": "Cancelled"})

    def request(self, lock):
        options = {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in lock.items()}
        options |= {key: seconds(options[key]) for key in DURATIONS & options.keys()}
        if "reenter" in options:
            options["reenter"] = self.holds[options["reenter"]]
        return self.client.lock(options.pop("lock"), **options)

    def take(self, order):
        if order["op"] == "takeOver":
            return self.client.take_over(order["text"])
        requests = [self.request(lock) for lock in order["locks"]]
        if len(requests) > 1:
            requests = [self.client.lock_all(*requests, timeout=seconds(order.get("timeout")))]
        return requests[0].acquire()

    async def acquire(self, name, order):
        began = time.perf_counter()
        try:
            hold = self.holds[name] = await result(self.take(order))
        except dlock.LockError as error:
            return say(name, "failed", error=describe_error(error))
        micros = int((time.perf_counter() - began) * 1e6)
        holds = [{**vars(grant), "itemData": grant.item and dict(grant.item_data)} for grant in hold.grants]
        say(name, "granted", holds=[it | {"item_data": None} for it in holds], micros=micros)
        loss = await result(hold.wait_lost())
        if name not in self.ended:
            say(name, "lost", error=describe_error(loss))

    async def call(self, name, order):
        op, hold, fields = order["op"], self.holds.get(name), {}
        try:
            if op == "inspect":
                report = await result(self.client.inspect(order["lock"]))
                fields["report"] = report and dataclasses.asdict(report, dict_factory=in_camel_case)
            elif op == "extend":
                await result(hold.extend_ttl(seconds(order["ttl"])))
            elif op == "handOver":
                self.ended.add(name)
                fields["text"] = await result(hold.hand_over())
            else:
                self.ended.add(name)
                await result(hold.abandon(order["reason"]) if op == "abandon" else getattr(hold, op)())
        except dlock.LockError as error:
            fields["error"] = describe_error(error)
        say(name, {"inspect": "inspected", "extend": "extended"}.get(op, "ended"), **fields)
