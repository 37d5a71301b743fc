"""A way to the locks of one namespace."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import iscoroutinefunction
from typing import Any, Generic, TypeVar

from typing_extensions import Self, Unpack

from ._acquisition import Acquisition, Wish, in_order
from ._engine import Engine, closed
from ._errors import Invalid
from ._events import Observer
from ._handover import Ticket
from ._hold import AsyncHold, Hold
from ._login import Login
from ._options import Options, Seconds, spec_of, to_time
from ._report import LockReport, inspect
from ._request import AsyncRequest, BaseRequest, Request
from ._rules.durations import NEVER, Time
from ._waits import run, run_async, run_or_start

R = TypeVar("R", bound=BaseRequest[Any])


class _BaseClient(Generic[R]):
    _request: type[R]

    def __init__(
        self,
        namespace: str | None = None,
        *,
        kubeconfig: str | os.PathLike[str] | None = None,
        context: str | None = None,
        observer: Observer | None = None,
    ) -> None:
        """Finds the cluster as kubectl does, or uses the Pod's ServiceAccount. It makes no request to the cluster.

        The namespace defaults to `DLOCK_NAMESPACE`, and then to the context's or the ServiceAccount's. The observer is
        called with each Event on the thread that renews all holds, so it must not block.
        """
        if observer is not None and (not callable(observer) or iscoroutinefunction(observer)):
            raise TypeError("the observer must be a plain function of one Event")
        self._engine = Engine(
            Login(namespace, None if kubeconfig is None else os.fspath(kubeconfig), context), observer
        )
        self.namespace = self._engine.namespace

    def lock(self, name: str | Callable[..., str], **options: Unpack[Options]) -> R:
        """A request that will wait in line. The name is any text of up to 512 bytes without control characters.

        For a decorator it may be a function, which gets the arguments of each call and gives the name.
        """
        timeout = _limit(options.get("timeout"))
        if not callable(name):
            return self._request(self._engine, [Wish(spec_of(name, options), timeout)])
        # Bad options fail now, and not at the first call.
        spec = spec_of("unnamed", options | {"reenter": None})
        return self._request(
            self._engine, [Wish(spec, timeout, lambda *args, **kwargs: spec_of(name(*args, **kwargs), options))]
        )

    def try_lock(self, name: str | Callable[..., str], **options: Unpack[Options]) -> R:
        """A request that raises LockBusy unless the lock is free and nobody waits for it."""
        if options.get("timeout"):
            raise Invalid("try_lock does not wait: for a timeout, call lock")
        return self.lock(name, **(options | {"timeout": 0}))

    def lock_all(self, *requests: R, timeout: Seconds | None = None) -> R:
        """One request for all of these. They are taken in one fixed order, so such requests cannot deadlock."""
        if not requests:
            raise Invalid("lock_all got no requests: name at least one lock")
        if not all(isinstance(it, self._request) and it._engine is self._engine for it in requests):
            raise Invalid(
                'lock_all takes requests of the same client: write lock_all(client.lock("a"), client.lock("b"))'
            )
        wishes = [replace(wish, timeout=min(wish.timeout, _limit(timeout))) for it in requests for wish in it._wishes]
        in_order([wish for wish in wishes if not wish.spec_for_call], self.namespace)
        return self._request(self._engine, wishes)

    async def _inspect(self, name: str) -> LockReport | None:
        if self._engine.is_closed:
            raise closed()
        return await inspect(self._engine.channel().api, name)


class Client(_BaseClient[Request]):
    """Make one and share it: it is safe across threads and `fork`."""

    _request = Request

    def inspect(self, name: str) -> LockReport | None:
        """Who holds this lock of the client's namespace, and who waits for it. None if there is no such lock."""
        return run(partial(self._inspect, name))

    def take_over(self, text: str) -> Hold:
        """Makes a hold of what `hand_over` gave, in any process. A second use of the text raises LockLost."""
        return Hold(Acquisition(self._engine, Ticket(text, self.namespace)).wait())

    def close(self) -> None:
        """Ends all waits. Open holds turn invalid and are renewed no more, but not released: their work may run."""
        run_or_start(self._engine.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_BaseClient[AsyncRequest]):
    """The same for asyncio. It renews from a thread, so a blocked event loop costs no lock."""

    _request = AsyncRequest

    async def inspect(self, name: str) -> LockReport | None:
        """As `Client.inspect`."""
        return await run_async(partial(self._inspect, name), ends_with_caller=True)

    async def take_over(self, text: str) -> AsyncHold:
        """As `Client.take_over`. Cancelling it never releases the lock."""
        return AsyncHold(await Acquisition(self._engine, Ticket(text, self.namespace)).wait_async())

    async def close(self) -> None:
        """As `Client.close`."""
        await run_async(self._engine.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _limit(timeout: Seconds | None) -> Time:
    return NEVER if timeout is None else to_time("timeout", timeout)
