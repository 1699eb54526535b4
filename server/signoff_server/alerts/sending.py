"""Gather what is worth an alert, and send each address at most one message in a quiet period."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from signoff_server.alerts.channels import Channel, variables_in_force
from signoff_server.alerts.wording import (
    EXPIRING,
    STILL_LOCKED,
    STORE_DOWN,
    TOPICS,
    Notice,
    about_entry,
    about_request,
    merge,
)
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.requests import waiting_requests
from signoff_server.desk.queries.history import get_journal
from signoff_shared.clock import MINUTE_NS, SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.text import counted

log = logging.getLogger(__name__)

LOOK_EVERY_S = 1
QUIET_NS = 30 * SECOND_NS
GRAVE_QUIET_NS = 3 * SECOND_NS  # a halt must not wait behind an ordinary message
NEAR_EXPIRY_NS = 3 * MINUTE_NS  # or the last third of a shorter window
_GRAVE = ("halt", STORE_DOWN, STILL_LOCKED, "server.stopping", "deadman.fired", "request.unknown")
_MOST_KEPT = 10_000
_CLOSING_WAIT_S = 5


@dataclass
class _Outbox:
    channel: Channel
    notices: deque[Notice] = field(default_factory=lambda: deque(maxlen=_MOST_KEPT))
    tried_at_ns: int = 0
    has_failed: bool = False

    async def flush(self, now_ns: int, *, is_last: bool) -> None:
        is_grave = not self.has_failed and any(notice.kind in _GRAVE for notice in self.notices)
        quiet_ns = (0 if is_last else GRAVE_QUIET_NS) if is_grave else QUIET_NS
        if self.notices and abs(now_ns - self.tried_at_ns) >= quiet_ns:
            self.tried_at_ns = now_ns
            self.has_failed = not await self.channel.send(*merge(list(self.notices)))
            if self.has_failed:
                where = self.channel.name + variables_in_force()
                log.warning("an alert could not be sent to %s, and will be tried again", where)
            else:
                self.notices.clear()


class Alerter:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._outboxes = [_Outbox(Channel(url, n)) for n, url in enumerate(desk.config.alerts.urls, 1)]
        self._seen_seq = desk.opened_at_seq
        self._said_expiring: set[int] = set()
        self._said_unrecorded: list[Notice] = []

    async def look(self) -> None:
        now_ns = self._desk.clock()  # first: a message that is due now holds all that came before
        notices = [*(await or_none(self._gather()) or []), *self._unrecorded()]
        for outbox in self._outboxes:
            outbox.notices.extend(notices)
        is_last = self._desk.stopping.is_set()
        await asyncio.gather(*(outbox.flush(now_ns, is_last=is_last) for outbox in self._outboxes))

    async def try_out(self) -> str:
        channels = [outbox.channel for outbox in self._outboxes]
        sent = await asyncio.gather(*(each.send("Signoff: test", "Alerts reach you.") for each in channels))
        if failed := [channel.name for channel, was_sent in zip(channels, sent, strict=True) if not was_sent]:
            cause = f"The test alert could not be sent to {', '.join(failed)}{variables_in_force()}."
            raise Refusal(Code.BAD_SETUP, cause, hint="Try that address with `apprise -vv -b test ADDRESS`.")
        return f"Sent {counted(len(channels), 'test alert')}."

    async def _gather(self) -> list[Notice]:
        desk, head_seq = self._desk, self._desk.events.head.seq
        page = await get_journal(
            desk, after=self._seen_seq, before=head_seq + 1, kinds=[*TOPICS], limit=_MOST_KEPT
        )
        parked = {entry.request_id for entry in page.entries if entry.kind == "request.pending"}
        notices = [about_entry(entry) for entry in page.entries if entry.kind != "request.pending"]

        # Only what still waits: an operator at the console has often decided by now.
        now_ns = desk.clock()
        soon_ns = now_ns + min(NEAR_EXPIRY_NS, desk.config.approval_window_s * SECOND_NS // 3)
        waiting = await waiting_requests(desk, expiring_by_ns=None if parked else soon_ns)
        expiring = {request.pending_id for request in waiting if request.expires_at_ns <= soon_ns}
        for request in waiting:
            if request.pending_id in expiring - self._said_expiring:
                notices.append(about_request(EXPIRING, request, now_ns))
            elif request.pending_id in parked:
                notices.append(about_request("request.pending", request, now_ns))
        self._seen_seq, self._said_expiring = head_seq, expiring
        return notices

    def _unrecorded(self) -> list[Notice]:
        """These are told from how things stand, since a failing store makes no journal entry."""
        desk, unrecorded = self._desk, []
        if problem := desk.store.problem:
            unrecorded = [
                Notice(STORE_DOWN, problem),
                *(Notice("halt", each.cause) for each in desk.halt_state.unsaved),
            ]
        unrecorded += [
            Notice(STILL_LOCKED, f"No order on {name} is sent or canceled until `signoff unlock`.")
            for name, account in desk.accounts.items()
            if account.is_locked
        ]
        notices = [notice for notice in unrecorded if notice not in self._said_unrecorded]
        self._said_unrecorded = unrecorded
        return notices


@asynccontextmanager
async def keep_alerting(desk: Desk) -> AsyncIterator[None]:
    if not desk.config.alerts.urls:
        yield
        return
    alerter = Alerter(desk)
    desk.try_alerts = alerter.try_out

    async def watch() -> None:
        is_last = False
        while not is_last:  # one more look once stopping: a halt is often followed by a shutdown
            is_last = desk.stopping.is_set()
            try:
                await alerter.look()
            except Exception:
                log.exception("alerts failed")
            await asyncio.wait([stopping], timeout=LOOK_EVERY_S)

    stopping, watching = asyncio.create_task(desk.stopping.wait()), asyncio.create_task(watch())
    try:
        yield
    finally:
        desk.stopping.set()
        await asyncio.wait([watching], timeout=_CLOSING_WAIT_S)
        watching.cancel()
