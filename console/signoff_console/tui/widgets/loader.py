"""Keeps one thing read from the server for a widget. A value is never shown for another key than its own."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Generic, TypeVar, cast

from textual.widget import Widget
from textual.worker import Worker, WorkType

from signoff_shared.errors import Refusal

Key = TypeVar("Key")
Value = TypeVar("Value")

_SETTLE_S = 0.05  # a held arrow key passes many rows, and each ticket costs the venue a read
_REST_S = 0.4  # and a flood of journal entries must not become a flood of reads


class Loader(Generic[Key, Value]):
    def __init__(
        self,
        owner: Widget,
        read: Callable[[Key], Awaitable[Value]],
        on_change: Callable[[], None],
        every_s: float,
        settle_s: float = _SETTLE_S,
    ) -> None:
        self.value: Value | None = None
        self.problem: Refusal | None = None
        self._owner, self._read, self._on_change, self._every_s = owner, read, on_change, every_s
        self._settle_s = settle_s
        self._key: Key | None = None
        self._version: object = None
        self._worker: Worker[None] | None = None
        self._is_outdated = asyncio.Event()

    def want(self, key: Key | None, version: object = None) -> None:
        """A new `version` of the same key is read soon, and the old value stands meanwhile."""
        if key != self._key:
            self._key, self.value, self.problem = key, None, None
            if self._worker:
                self._worker.cancel()
            if key is not None:
                # Not a coroutine object, which would be left unawaited if it were cancelled before it began.
                self._worker = self._owner.run_worker(cast(WorkType[None], partial(self._keep_reading, key)))
        elif version != self._version:
            self._is_outdated.set()
        self._version = version

    async def _keep_reading(self, key: Key) -> None:
        while True:
            await asyncio.sleep(self._settle_s)
            self._is_outdated.clear()
            value, problem = self.value, None
            try:
                value = await self._read(key)
            except Refusal as refusal:
                problem = refusal
            if key != self._key:
                return
            self.value, self.problem = value, problem
            self._on_change()
            await asyncio.sleep(_REST_S)
            with suppress(TimeoutError):
                async with asyncio.timeout(self._every_s):
                    await self._is_outdated.wait()
