"""Wakes whoever waits for the journal to grow. They read the news from the store, so none is buffered."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from signoff_shared.journal import Entry, Head


class Wakeup:
    """An event that each wait clears. If it is set while nobody waits, the next wait returns at once."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def set(self) -> None:
        self._event.set()

    async def wait(self, timeout_s: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await self._event.wait()
        self._event.clear()


class Events:
    def __init__(self, head: Head) -> None:
        self.head = head
        self._watchers: dict[Wakeup, Callable[[Entry], bool]] = {}

    def publish(self, entries: list[Entry]) -> None:
        self.head = entries[-1].head
        for wakeup, cares_for in self._watchers.items():
            if any(map(cares_for, entries)):
                wakeup.set()

    @contextmanager
    def watch(self, cares_for: Callable[[Entry], bool] = lambda entry: True) -> Iterator[Wakeup]:
        wakeup = Wakeup()
        self._watchers[wakeup] = cares_for
        try:
            yield wakeup
        finally:
            del self._watchers[wakeup]
