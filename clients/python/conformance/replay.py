"""Gives the contender the inputs of the conformance suite's traces, and prints what it makes of each."""

import json
import sys

from words import describe_error, without_nulls

import dlock
from dlock._rules.claim import Claim
from dlock._rules.contender import Contender
from dlock._rules.durations import read_ttl, timestamp
from dlock._rules.protocol import Failure, Parting, Send, Terms


def error_of(described):
    return getattr(dlock, described["kind"])(described["message"])


def reply_of(step):
    if failed := step.get("failed"):
        return Failure(failed["kind"], error_of(failed["error"]), failed["firstContact"], failed["retryAfter"])
    if "heartbeat" in step:
        return timestamp(step["heartbeat"])
    return Claim(step["claim"]) if "claim" in step else "Missing" if "missing" in step else "Deleted"


def give(contender, step, calls):
    match step["do"]:
        case "answer":
            contender.answer(*calls[step["call"]], reply_of(step), step["now"])
        case "observe":
            contender.observe(Claim(step["claim"]), step["deleted"])
        case "part":
            contender.part(Parting(step["parting"], step["patience"], step.get("reason")))
        case "extend":
            contender.extend_ttl(read_ttl(step["ttl"]), step["now"])
        case "watchDenied":
            contender.note_watch_denial(error_of(step["error"]))
        case "slack":
            contender.terms.slack = step["slack"]
        case "callOff":
            contender.call_off()
        case "distrustWatch":
            contender.distrust_watch()


def describe(action):
    if not isinstance(action, Send):
        token = action.claim and action.claim.status["token"]
        return {"action": action.news, "error": describe_error(action.error), "token": token, "receipt": action.receipt}
    call, spec = action.call, action.call.spec or {}
    return {
        "action": "send",
        "call": call.verb,
        "timeout": action.timeout,
        "canWait": action.can_wait,
        "waitTimeout": spec.get("waitTimeout"),
        "ttl": spec.get("ttl") if call.verb == "Renew" else None,
        "reason": spec.get("abandon"),
        "version": call.claim.version if call.verb in ("KeepPlace", "Delete") else None,
    }


def main():
    for step in map(json.loads, sys.stdin):
        now = step["now"]
        if step["do"] in ("file", "adopt"):
            terms = Terms(step["spec"], step["began"], "the-server", step["jitter"], step["refiled"])
            contender, calls = Contender(terms, now, step.get("claim") and Claim(step["claim"])), []
        give(contender, step, calls)
        actions, hold = contender.poll(now), contender.hold
        calls += [(action.call, now) for action in actions if isinstance(action, Send)]
        outcome = {
            "actions": [describe(action) for action in actions],
            "wake": contender.next_wake(now),
            "filing": contender.is_filing,
            "done": contender.is_done,
            "version": contender.claim and contender.claim.version,
            "hold": hold
            and {"deadline": hold.deadline, "lost": describe_error(hold.lost), "cutShort": hold.is_cut_short(now)},
        }
        print(json.dumps(without_nulls(outcome)))
