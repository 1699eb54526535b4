"""Wakes whoever waits for the journal to grow. They read the news from the store, so none is buffered."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from signoff_shared.journal import Entry, Head


class Bell:
    """A ring that comes while nobody waits is kept for the next wait."""

    def __init__(self) -> None:
        self._rung = asyncio.Event()

    def ring(self) -> None:
        self._rung.set()

    async def wait(self, timeout_s: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await self._rung.wait()
        self._rung.clear()


class Events:
    def __init__(self, head: Head) -> None:
        self.head = head
        self._watchers: dict[Bell, Callable[[Entry], bool]] = {}

    def publish(self, entries: list[Entry]) -> None:
        self.head = entries[-1].head
        for bell, cares_for in self._watchers.items():
            if any(map(cares_for, entries)):
                bell.ring()

    @contextmanager
    def watch(self, cares_for: Callable[[Entry], bool] = lambda entry: True) -> Iterator[Bell]:
        bell = Bell()
        self._watchers[bell] = cares_for
        try:
            yield bell
        finally:
            del self._watchers[bell]
