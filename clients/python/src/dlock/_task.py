"""Drives one contender on the background loop, and decides nothing. It outlives its caller, to leave no claim."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ._api import Api
from ._background import log
from ._clock import now
from ._errors import LockError, LockLost
from ._events import Story
from ._feed import SILENCE, Feed
from ._rules.claim import Claim
from ._rules.contender import Contender
from ._rules.durations import NEVER, SECOND, Time
from ._rules.hold import HoldState
from ._rules.names import hashed_name
from ._rules.protocol import PATIENCE, WAITER_TTL, Parting, Send, Tell, Terms

# Requests that a client's waiters have under way at once. Each takes a connection. Holders never queue.
_TURNS = 32
# asyncio's timers stand still while the machine is suspended, so a holder looks at its own clock this often.
_LONGEST_NAP = SECOND


class Channel:
    """What all the claims of one client share."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.feed = Feed(api)
        self.turns = asyncio.Semaphore(_TURNS)
        self.tasks: set[Task] = set()


class Caller:
    """The caller's end of a request for one lock, which may take several claims in a row."""

    # Both from the grant on. The claim is as it was granted.
    claim: Claim
    state: HoldState

    def __init__(self, channel: Channel, terms: Terms, story: Story, adopted: Claim | None) -> None:
        loop = asyncio.get_running_loop()
        self.story = story
        # The grant or the failure.
        self.outcome: asyncio.Future[Tell] = loop.create_future()
        # Set too when the caller ends the hold.
        self.lost: asyncio.Future[None] = loop.create_future()
        self.last_answer: asyncio.Future[Tell] = loop.create_future()
        self.was_cut_short = False
        self._extended: asyncio.Future[Tell] | None = None
        self._first_loss: LockLost | None = None
        self.task = Task(channel, terms, self, adopted)

    def loss(self) -> LockLost | None:
        """Any thread may ask. The first loss seen stays, also if a renewal was counted at that very moment."""
        if self._first_loss is None and (loss := self.state.loss(moment := now())):
            self.was_cut_short |= loss.reason == "DeadlinePassed" or self.state.is_cut_short(moment)
            self._first_loss = loss
            self.lost.get_loop().call_soon_threadsafe(self.task.step, Contender.call_off)
        return self._first_loss

    def call_off(self, reason: str, why: str) -> None:
        if self.task.contender.hold and not self.loss():
            self._first_loss = self.claim.lost(reason, why)
            self.task.step(Contender.call_off)

    def part(self, parting: Parting) -> asyncio.Future[Tell]:
        self.note_end(self._first_loss)
        self.story.end()
        self.task.step(lambda contender: contender.part(parting))
        return self.last_answer

    def note_end(self, loss: LockLost | None) -> None:
        if loss:
            self.story.lost(loss)
        if not self.lost.done():
            self.lost.set_result(None)

    async def extend_ttl(self, ttl: Time) -> Tell:
        while self._extended and not self.last_answer.done():
            await asyncio.wait([self._extended, self.last_answer], return_when=asyncio.FIRST_COMPLETED)
        extended = self._extended = asyncio.get_running_loop().create_future()
        self.task.step(lambda contender: contender.extend_ttl(ttl, now()))
        news: list[asyncio.Future[Any]] = [extended, self.lost]
        await asyncio.wait(news, return_when=asyncio.FIRST_COMPLETED)
        return extended.result() if extended.done() else Tell("extended", self.loss())

    def hear(self, tell: Tell) -> None:
        answered: list[asyncio.Future[Tell] | None] = [self.outcome, self.last_answer]
        if tell.news == "extended":
            answered, self._extended = [self._extended], None
        elif tell.claim and self.task.contender.hold:
            answered, self.claim, self.state = [self.outcome], tell.claim, self.task.contender.hold
            self.story.granted(tell.claim.status["token"])
        for future in answered:
            if future and not future.done():
                future.set_result(tell)


class Task:
    def __init__(self, channel: Channel, terms: Terms, caller: Caller, adopted: Claim | None = None) -> None:
        self.contender = Contender(terms, now(), adopted)
        self.caller = caller
        self._channel = channel
        self._name = adopted.name if adopted else hashed_name(terms.spec["lock"], secrets.token_hex(16))
        self._adopted_version = adopted.version if adopted else 0
        self._calls: set[asyncio.Task[None]] = set()
        self._kept_back: list[tuple[Claim, bool]] = []
        # The newest version of its claim that the watch has shown, if any.
        self._shown: int | None = None
        # Since when a reply has shown a version that the watch has not, and when to act on that.
        self._lag_since = self._lag_check_at = NEVER
        self._alarm: asyncio.Handle = asyncio.get_running_loop().call_soon(self.step)
        channel.tasks.add(self)
        # The watch opens beside the create, and shows the claim whichever is first.
        channel.feed.subscribe(self._name, self)

    def on_event(self, claim: Claim, is_deleted: bool) -> None:
        # When another client takes a claim over, this one's watch shows it as deleted. It may have come back since.
        if not (is_deleted and claim.version <= self._adopted_version):
            self._kept_back.append((claim, is_deleted))
            self.step()

    def on_gap(self) -> None:
        self._shown = self._shown and 0
        self.step()

    def on_denial(self, error: LockError) -> None:
        if self._shown is None:
            self.step(lambda contender: contender.note_watch_denial(error))

    def step(self, give_input: Callable[[Contender], None] | None = None) -> None:
        """Gives the contender an input, does what is due, and sets the alarm for the next step."""
        contender = self.contender
        if self not in self._channel.tasks:
            return
        if give_input:
            give_input(contender)
        contender.terms.slack = self._channel.api.link.slack
        self._pass_on_events()
        check_at = self._check_lag()
        polled_at = now()
        for action in contender.poll(polled_at):
            self._carry_out(action)
        hold = contender.hold
        if hold and hold.lost and not self.caller.lost.done():
            self.caller.note_end(self.caller.loss())
        if contender.is_done:
            return self._stop()
        wake = min(contender.next_wake(polled_at), check_at)
        if hold and not hold.lost and hold.deadline != NEVER:
            wake = min(wake, polled_at + _LONGEST_NAP)
        self._alarm.cancel()
        if wake != NEVER:
            self._alarm = asyncio.get_running_loop().call_later((wake - now()) / SECOND, self.step)

    def _stop(self) -> None:
        self._hang_up()
        self._alarm.cancel()
        self._channel.tasks.remove(self)
        self._channel.feed.subscribers.pop(self._name, None)
        if self.caller.task is self:
            self.caller.hear(Tell("parted"))

    def _pass_on_events(self) -> None:
        while self._kept_back and not self.contender.is_filing:
            claim, is_deleted = self._kept_back.pop(0)
            if self.contender.claim and self.contender.claim.uid == claim.uid:
                self._shown = claim.version
            self.contender.observe(claim, is_deleted)

    def _check_lag(self) -> Time:
        """Has the contender read its claim if the watch seems stalled."""
        feed, claim, moment = self._channel.feed, self.contender.claim, now()
        if claim is None or (self._shown or 0) >= claim.version:
            self._lag_since = self._lag_check_at = NEVER
        elif self._lag_since == NEVER:
            self._lag_since, self._lag_check_at = moment, moment + SILENCE
        elif moment >= self._lag_check_at:
            # A watch that is only slow is left to catch up: reads by all its claims would slow it further.
            if (feed.replace_if_silent() or moment >= self._lag_since + PATIENCE) and feed.may_read():
                self.contender.distrust_watch()
            self._lag_check_at = moment + min(max(moment - self._lag_since, SILENCE), PATIENCE)
        return self._lag_check_at

    def _carry_out(self, action: Send | Tell) -> None:
        if isinstance(action, Send):
            self._calls.add(asyncio.create_task(self._call(action)))
        elif action.news == "hangUp":
            self._hang_up()
        elif action.news == "fileAgain":
            self.caller.task = Task(self._channel, replace(self.contender.terms, is_refiled=True), self.caller)
        else:
            self.caller.hear(action)

    def _hang_up(self) -> None:
        while self._calls:
            self._calls.pop().cancel()

    async def _call(self, send: Send) -> None:
        turns, has_turn = self._channel.turns, False
        if send.can_wait or self.contender.is_filing:
            # A turn that takes very long to come is not waited for.
            with suppress(asyncio.TimeoutError):
                has_turn = await asyncio.wait_for(turns.acquire(), WAITER_TTL / SECOND if turns.locked() else None)
        try:
            sent = now()
            perform = self._channel.api.file if self.contender.is_filing else self._channel.api.perform
            reply = await perform(self._name, send.call, send.timeout)
        finally:
            if has_turn:
                turns.release()
        log.debug("%s %s: %s", send.call.verb, self._name, reply)
        # Before Python 3.12, `wait_for` can swallow the cancellation of a call that was hung up.
        if (call := asyncio.current_task()) in self._calls:
            self._calls.remove(call)
            self.step(lambda contender: contender.answer(send.call, sent, reply, now()))
