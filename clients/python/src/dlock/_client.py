"""A way to the locks of one namespace."""

import os
from dataclasses import replace
from typing import Any, Generic, TypeVar

from typing_extensions import Self, Unpack

from ._acquisition import Wish, in_order
from ._background import run_async, run_or_start
from ._engine import Engine
from ._errors import Invalid
from ._login import Login, Source
from ._options import Options, Seconds, spec_of, to_time
from ._request import AsyncRequest, BaseRequest, Request
from ._rules.durations import NEVER, Time
from ._rules.names import check_namespace

R = TypeVar("R", bound=BaseRequest[Any])


class _BaseClient(Generic[R]):
    _request: type[R]

    def __init__(
        self,
        namespace: str | None = None,
        *,
        kubeconfig: str | os.PathLike[str] | None = None,
        context: str | None = None,
    ) -> None:
        """Finds the cluster as kubectl does, or uses the Pod's ServiceAccount. It makes no request to the cluster."""
        login = Login(Source(None if kubeconfig is None else os.fspath(kubeconfig), context))
        self.namespace = check_namespace(login.namespace if namespace is None else namespace)
        self._engine = Engine(login, self.namespace)

    def lock(self, name: str, **options: Unpack[Options]) -> R:
        """A request that will wait in line. The name is any text of up to 512 bytes without control characters."""
        return self._request(self._engine, [Wish(spec_of(name, options), _limit(options.get("timeout")))])

    def try_lock(self, name: str, **options: Unpack[Options]) -> R:
        """A request that raises LockBusy unless the lock is free and nobody waits for it."""
        if options.get("timeout"):
            raise Invalid("try_lock does not wait: for a timeout, call lock")
        return self.lock(name, **(options | {"timeout": 0}))

    def lock_all(self, *requests: R, timeout: Seconds | None = None) -> R:
        """One request for all of these. They are taken in one fixed order, so such requests cannot deadlock."""
        if not all(isinstance(it, self._request) and it._engine is self._engine for it in requests):
            raise Invalid(
                'lock_all takes requests of the same client: write lock_all(client.lock("a"), client.lock("b"))'
            )
        wishes = [replace(wish, timeout=min(wish.timeout, _limit(timeout))) for it in requests for wish in it._wishes]
        in_order(wishes, self.namespace)
        return self._request(self._engine, wishes)


class Client(_BaseClient[Request]):
    """Make one and share it: it is safe across threads and `fork`."""

    _request = Request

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

    async def close(self) -> None:
        """As `Client.close`."""
        await run_async(self._engine.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _limit(timeout: Seconds | None) -> Time:
    return NEVER if timeout is None else to_time("timeout", timeout)
