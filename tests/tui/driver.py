"""Works the real console as a person does: keys go in, and what is on the screen comes out."""

import asyncio
import re
from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key

from signoff_console.tui import ConsoleApp
from tests.support.rig import ManualClock

SMALL, LARGE = (80, 24), (200, 50)
_CHARACTERS = {"space": " ", "enter": "\r", "tab": "\t", "escape": "\x1b"}
_NAMES = {character: name for name, character in _CHARACTERS.items()} | {"\n": "enter"}
_STILL_READING = re.compile("Reading…|Reading the book|Reading the journal|connecting…|Sending…")


class Console:
    def __init__(self, app, pilot, clock):
        self.app, self.pilot, self.clock = app, pilot, clock

    @property
    def text(self):
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    @property
    def has_dialog(self):
        return len(self.app.screen_stack) > 1

    async def press(self, *keys):
        """At a person's pace, which is quicker than the quiet moment that an approval needs."""
        for key in keys:
            self.clock.advance(0.2)
            self._send(key)
            await self._drawn()

    async def type(self, text):
        self.clock.advance(0.2)
        await self.paste(text)

    async def paste(self, text):
        """As a terminal without bracketed paste delivers it: all the keys at once."""
        for character in text:
            self._send(character)
        await self._drawn()

    async def hold(self, key, seconds=2):
        """A keyboard waits, at most about 0.66 s, and then repeats 30 times a second."""
        await self.press(key)
        self.clock.advance(0.66)
        for _ in range(round((seconds - 0.66) * 30)):
            self._send(key)
            taken = asyncio.Event()
            self.app.call_later(taken.set)
            await taken.wait()
            self.clock.advance(1 / 30)
        await self._drawn()

    async def hammer(self, key, times):
        """As in a panic: ten presses a second."""
        for _ in range(times):
            self.clock.advance(0.1)
            self._send(key)
            await self._drawn()

    async def wait(self, seconds):
        """Once the screen is complete, this long passes with no key pressed."""
        await self.until(lambda: not _STILL_READING.search(self.text))
        await self._drawn()
        self.clock.advance(seconds)

    async def armed(self):
        """The dialog's quiet moment passes."""

        def is_armed():
            self.clock.advance(0.4)
            return self.app.screen.is_armed

        await self.until(is_armed)

    async def confirm(self, key="y"):
        await self.armed()
        await self.press(key)

    async def sees(self, *phrases):
        """Phrases may have been wrapped."""
        await self.until(lambda: self.shows(*phrases), phrases)
        await self._drawn()

    async def no_longer_sees(self, phrase):
        await self.until(lambda: not self.shows(phrase), f"no {phrase}")

    def shows(self, *phrases):
        words = " ".join(self.text.replace("│", " ").split())
        return all(phrase in words for phrase in phrases)

    async def closed(self):
        await self.until(lambda: not self.has_dialog)

    async def at_rest(self):
        """Whatever a key has set going has reached the server, and its answer has come."""
        await self.until(lambda: not any(getattr(s, "is_confirming", 0) for s in self.app.screen_stack))
        await self.until(lambda: not any(getattr(s, "is_busy", 0) for s in self.app.screen_stack))

    async def click(self, phrase, times=1):
        await self.sees(phrase)
        y, row = next(
            (y, row) for y, row in reversed(list(enumerate(self.text.split("\n")))) if phrase in row
        )
        await self.pilot.click(offset=(row.index(phrase), y), times=times)

    async def until(self, is_so, wanted=""):
        try:
            async with asyncio.timeout(15):
                while not is_so():  # noqa: ASYNC110
                    await asyncio.sleep(0.03)
        except TimeoutError:
            raise AssertionError(f"Waited in vain for {wanted}:\n{self.text}") from None

    def _send(self, key):
        key = _NAMES.get(key, key)
        character = key if len(key) == 1 else _CHARACTERS.get(key)
        self.app.post_message(events.Key(_character_to_key(key) if len(key) == 1 else key, character))

    async def _drawn(self):
        for _ in range(2):
            await self.pilot.pause(0.001)


@asynccontextmanager
async def open_console(rig, size=SMALL, identity=None, settings=None, first_sees="● connected", **more):
    identity, clock, settings_file = identity or rig.identity, ManualClock(0), rig.home.path / "console.toml"
    if settings is not None:
        settings_file.write_text(settings)
    app = ConsoleApp(rig.client(identity.token), identity, settings_file, clock, **more)
    async with app.run_test(size=size) as pilot:
        console = Console(app, pilot, clock)
        await console.sees(first_sees)
        yield console
