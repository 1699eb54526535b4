"""Wires the feed, the keyring and the screens together, and routes every key."""

import time
from contextlib import suppress
from pathlib import Path

from rich.traceback import Traceback
from textual import events
from textual.app import App
from textual.screen import Screen

from signoff_console.client import OperatorClient
from signoff_console.identity import Identity
from signoff_console.tui.arming import QUIET_NS
from signoff_console.tui.attention import NEWS_ROLES, Attention
from signoff_console.tui.context import Absence, Context, LeftOpen
from signoff_console.tui.dialogs.base import Dialog
from signoff_console.tui.dialogs.form import FormDialog
from signoff_console.tui.dialogs.guarded import GuardedDialog
from signoff_console.tui.dialogs.halt import HaltDialog
from signoff_console.tui.dialogs.own_order import LeftReader
from signoff_console.tui.dialogs.unlock import UnlockDialog
from signoff_console.tui.feed import Feed
from signoff_console.tui.keyring import Keyring
from signoff_console.tui.keys import QUIT_KEYS, Keymap, key_name
from signoff_console.tui.pages.history import away_summary
from signoff_console.tui.screen import MainScreen
from signoff_console.tui.settings import Bookmark, Settings
from signoff_console.tui.theme import PALETTES, textual_theme
from signoff_console.tui.watchlist import Watchlist
from signoff_console.tui.widgets.surface import Surface
from signoff_shared.api.views import Session
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.errors import Refusal
from signoff_shared.journal import Entry

_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;0t", "\x1b[23;0t"


class ConsoleApp(App[None]):
    CSS_PATH = "console.tcss"
    TITLE = "Signoff"
    ENABLE_COMMAND_PALETTE = False  # the console has its own, whose keys are routed like all others

    def __init__(
        self,
        client: OperatorClient,
        identity: Identity,
        settings_file: Path,
        clock: Clock = time.monotonic_ns,
        welcome: str = "",
    ) -> None:
        self._settings = settings = Settings.load(settings_file)
        super().__init__()
        self.animation_level = "none"
        for name in PALETTES:
            self.register_theme(textual_theme(name))
        self.theme = settings.theme
        self.context = Context(
            operator=identity.name,
            client=client,
            feed=Feed(client, clock, self._on_feed, self._on_entry),
            keyring=Keyring(identity.key, clock, settings.idle_lock_s * SECOND_NS),
            keymap=Keymap(settings.keys),
            watchlist=Watchlist(settings_file.with_name("console-watchlist.json")),
            clock=clock,
            redraw=self._redraw,
            ask_passphrase=self._ask_passphrase,
            open_unlocked=self._open_unlocked,
            look_at=lambda subjects: self._main.look_at(subjects),
            welcome=welcome,
        )
        self._attention = Attention()
        self._bookmark_file = settings_file.with_name("console-seen.json")
        self._bookmark = Bookmark.load(self._bookmark_file)
        self._has_connected = self._has_seen_accounts = self._is_redraw_due = self._follows_halt = False
        self._enter_ns: int | None = None

    def get_default_screen(self) -> MainScreen:
        self._main = MainScreen(self.context)
        return self._main

    def on_mount(self) -> None:
        self._tell_terminal(_SAVE_TITLE + "\x1b]0;Signoff\x07")
        self.run_worker(self.context.feed.run())
        if welcome := self.context.welcome:
            self.context.say(
                f"{welcome.splitlines()[0]} {self.context.keymap.shown('help')} tells more.", "accent"
            )
        self.set_interval(30, self._save_bookmark)

    def on_unmount(self) -> None:
        self._save_bookmark()
        self._tell_terminal(_RESTORE_TITLE)

    async def on_event(self, event: events.Event) -> None:
        is_input = isinstance(event, events.Key | events.MouseDown | events.Paste) and not event.is_forwarded
        if is_input:
            self.context.keyring.note_activity()
        if not (is_input and isinstance(event, events.Key)):
            await super().on_event(event)
        elif event.key in QUIT_KEYS:
            self.exit()
        elif isinstance(screen := self.screen, Surface):
            await self._route(event, screen)

    async def _route(self, event: events.Key, screen: Surface) -> None:
        if self._is_stray_enter(event, screen):
            if isinstance(screen, GuardedDialog):
                screen.arming.disturb()
        elif isinstance(screen, Dialog) and self._halts(event) and not screen.is_typing:
            await self.push_screen(HaltDialog(self.context))
        else:
            await screen.take_key(event)

    def _is_stray_enter(self, event: events.Key, screen: Surface) -> bool:
        """One enter may open a form, as from the palette. Its repeat must not submit that form.

        A halt takes any enter, and the repeats that follow must not reach what lay under it.
        """
        last_ns, now_ns = self._enter_ns, self.context.clock()
        self._enter_ns = now_ns if event.key == "enter" else None
        is_repeat = event.key == "enter" and last_ns is not None and now_ns - last_ns < QUIET_NS
        if isinstance(screen, HaltDialog):
            self._follows_halt = True
            return False
        self._follows_halt &= is_repeat
        return self._follows_halt or (is_repeat and isinstance(screen, FormDialog))

    def _halts(self, event: events.Key) -> bool:
        """The halt key works over any dialog, so that nothing has to be closed first."""
        return self.context.keymap.means(key_name(event), "halt") and not self.context.stopping_obstacle

    def _fatal_error(self) -> None:
        """Textual's own prints every local variable, and one may be a passphrase or a token."""
        self.panic(Traceback(show_locals=False))

    def _redraw(self) -> None:
        """However many things change at once, the screen is drawn once."""
        if not self._is_redraw_due:
            self._is_redraw_due = self.call_later(self._sync_screens)

    def _sync_screens(self) -> None:
        self._is_redraw_due = False
        for screen in self.screen_stack:
            if self.is_running and isinstance(screen, Surface) and screen.is_mounted:
                screen.sync()
        left = self.context.left_open
        if left and self.is_running and self.screen is self._main and not self._main.is_typing:
            self.push_screen(LeftReader(self.context, left))

    def _on_feed(self) -> None:
        feed = self.context.feed
        if feed.session and not self._has_connected:
            self._has_connected = True
            self.run_worker(self._catch_up(feed.session))
        if feed.overview and not self._has_seen_accounts:
            # Only now: after a later restart, the seals' keys wait for a key press.
            self._has_seen_accounts = True
            if self.context.locked_accounts and not self.context.keyring.is_watch_only:
                self._open_unlocked(None)
        if feed.overview and not feed.overview.halts:
            self.context.unresolved = []
        if feed.is_live and self._attention.is_news(feed.waiting.values(), feed.now_ns):
            self._ring()
        if (title := self._attention.title if feed.is_live else "(offline) Signoff") != self.title:
            self.title = title
            self._tell_terminal(f"\x1b]0;{title}\x07")
        self._redraw()

    def _on_entry(self, entry: Entry) -> None:
        if role := NEWS_ROLES.get(entry.kind):
            self.context.announce(entry.summary, role)
            if role == "bad":
                self._ring()
        if entry.kind == "flatten.ended" and isinstance(left := entry.data["left"], list):
            message = f"The flatten of {entry.account} has ended."
            self.context.tell_left(LeftOpen(message, [str(each) for each in left]))

    async def _catch_up(self, session: Session) -> None:
        seen, context = self._bookmark, self.context
        if seen.server_id == session.server_id and seen.seq < session.head.seq:
            with suppress(Refusal):  # the feed reports a server that has gone
                context.absence = Absence(
                    seen.seq, session.head.seq, await context.client.journal_counts(seen.seq)
                )
        if summary := away_summary(context.absence):
            context.say(f"{summary} {context.keymap.shown('history')} shows History.", "warn")

    def _save_bookmark(self) -> None:
        feed = self.context.feed
        if (
            feed.session
            and (latest := Bookmark(server_id=feed.session.server_id, seq=feed.seq)) != self._bookmark
        ):
            self._bookmark = latest
            latest.save(self._bookmark_file)

    async def _ask_passphrase(self) -> None:
        dialog = UnlockDialog(self.context)
        self.push_screen(dialog)
        await dialog.is_gone.wait()

    def _open_unlocked(self, dialog: Screen[None] | None) -> object:
        if self.context.keyring.is_locked:
            return self.push_screen(UnlockDialog(self.context, then=dialog))
        return self.push_screen(dialog) if dialog else self.run_worker(self.context.unlock_accounts())

    def _ring(self) -> None:
        if self._settings.bell:
            self.bell()

    def _tell_terminal(self, escape_code: str) -> None:
        """Textual has no call that sets the terminal's title."""
        if self._driver is not None:
            self._driver.write(escape_code)
