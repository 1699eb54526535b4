"""Find what is worth an alert: in the journal, and in how things stand. Each is found once."""

import logging
from collections.abc import Iterator

from signoff_server.alerts.memory import Memory
from signoff_server.alerts.moves import large_moves
from signoff_server.alerts.notices import Notice, Topic, notice
from signoff_server.alerts.summary import daily_summary, last_due_ns
from signoff_server.alerts.wording import ENTRY_KINDS, about_entry, about_halt, about_request, account_words
from signoff_server.desk.context.book_state import Snapshot
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.requests import waiting_requests
from signoff_server.store import journal
from signoff_server.store.stops import standing_stops
from signoff_server.store.tx import Tx
from signoff_shared.clock import DAY_NS, MINUTE_NS, SECOND_NS, local_time
from signoff_shared.errors import Refusal, or_none
from signoff_shared.journal import Entry
from signoff_shared.text import clip, counted

log = logging.getLogger(__name__)

NEAR_EXPIRY_NS = 3 * MINUTE_NS  # or the last third of a shorter window
DOWN_FOR_NS = MINUTE_NS
_PAGE = 500  # of entries at one look, so that a backlog keeps no order waiting for the store
_MOST_TOLD_KEPT = 200


class Watcher:
    def __init__(self, desk: Desk, memory: Memory) -> None:
        self._desk, self._memory = desk, memory
        self._started_at_ns = desk.clock()
        self._seen_seq: int | None = None
        self._down_since_ns: dict[str, int] = {}
        self._valued: list[Snapshot | None] = []

    async def news(self) -> list[Notice]:
        """A source that fails silences no other, and is asked again at the next look."""
        notices = []
        for source in (self._journal, self._troubles, self._moves, self._summary):
            try:
                notices += await source()
            except Refusal:  # the store is failing, which `_troubles` tells
                continue
            except Exception:
                log.exception("alerts failed")
        return notices

    async def _journal(self) -> list[Notice]:
        desk, memory = self._desk, self._memory
        if self._seen_seq is None:
            self._seen_seq = await desk.store.read(self._where_it_left_off)
        after, head = self._seen_seq, desk.events.head

        def read(tx: Tx) -> tuple[list[Entry], list[Notice]]:
            kinds = [*ENTRY_KINDS, "request.pending", "resume"]
            entries = journal.entries(tx, after=after, before=head.seq + 1, kinds=kinds, limit=_PAGE)
            return entries, [each for entry in entries for each in self._about(tx, entry)]

        entries, notices = await desk.store.read(read) if head.seq > after else ([], [])
        notices += await self._waiting(
            {each.request_id for each in entries if each.kind == "request.pending"}
        )
        memory.head = entries[-1].head if len(entries) == _PAGE else head
        self._seen_seq = memory.head.seq

        if any(entry.kind == "resume" for entry in entries):
            memory.told = [subject for subject in memory.told if not subject.startswith("halt ")]
        return [each for each in notices if not self._is_repeat(each)]

    def _is_repeat(self, found: Notice) -> bool:
        """A start journals some things anew: a loss near its cap, a blocked stop and Signoff's own halts."""
        if found.subject is None or found.topic not in (Topic.LOSS, Topic.STOP_BLOCKED, Topic.HALT):
            return False
        if found.subject in self._memory.told:
            return found.topic is Topic.LOSS or 0 <= found.at_ns - self._started_at_ns < MINUTE_NS
        self._memory.told = [*self._memory.told, found.subject][-_MOST_TOLD_KEPT:]
        return False

    def _where_it_left_off(self, tx: Tx) -> int:
        """A store that was restored does not have that entry, and its past is no news."""
        head = self._memory.head
        found = journal.entries(tx, after=head.seq - 1, limit=1) if head else []
        return head.seq if head and found and found[0].head == head else self._desk.opened_at_seq

    def _about(self, tx: Tx, entry: Entry) -> list[Notice]:
        is_over = entry.kind == "server.stopping" and entry.seq <= self._desk.opened_at_seq
        if is_over or entry.kind not in ENTRY_KINDS:
            return []
        try:
            return about_entry(tx, entry)
        except (LookupError, ValueError):  # it must not block every entry after it
            log.exception("journal entry %s could not be put into an alert", entry.seq)
            return []

    async def _waiting(self, parked: set[int | None]) -> list[Notice]:
        """Only what still waits: an operator at the console has often decided by now."""
        desk, now_ns, notices = self._desk, self._desk.clock(), []
        soon_ns = now_ns + min(NEAR_EXPIRY_NS, desk.config.approval_window_s * SECOND_NS // 3)
        waiting = await waiting_requests(desk, expiring_by_ns=None if parked else soon_ns)
        expiring = {request.pending_id for request in waiting if request.expires_at_ns <= soon_ns}
        for request in waiting:
            if request.pending_id in expiring - self._memory.expiring:
                notices.append(about_request(Topic.EXPIRING, request, now_ns))
            elif request.pending_id in parked:
                notices.append(about_request(Topic.WAITING, request, now_ns))
        self._memory.expiring = expiring
        return notices

    async def _troubles(self) -> list[Notice]:
        """These are told from how things stand, since they last, and a failing store journals nothing."""
        desk, memory, now_ns = self._desk, self._memory, self._desk.clock()
        standing = dict(self._standing(now_ns))
        notices = [each for trouble, each in standing.items() if trouble not in memory.standing]
        troubles = set(standing)
        for name, account in list(desk.accounts.items()):
            trouble, where = f"down {name}", account_words(name, account.mode)
            since_ns = self._down_since_ns.pop(name, now_ns)
            if is_down := account.problem is not None and not account.is_locked:
                self._down_since_ns[name] = since_ns
            if trouble in memory.standing:
                if account.problem is None and account.books.is_synced:
                    notices.append(notice(Topic.VENUE_UP, now_ns, f"The venue of {where} answers again."))
                else:
                    troubles.add(trouble)
            elif is_down and now_ns - since_ns >= DOWN_FOR_NS:
                troubles.add(trouble)
                notices += await self._about_outage(name, where, since_ns)
        memory.standing = troubles
        return notices

    def _standing(self, now_ns: int) -> Iterator[tuple[str, Notice]]:
        desk = self._desk
        if problem := desk.store.problem:
            yield f"store {problem}", notice(Topic.STORE, now_ns, clip(problem, 600))
            for halt in desk.halt_state.unsaved:
                yield f"halt {halt.cause}", about_halt(halt.cause, halt.reason, now_ns)
        for name, account in desk.accounts.items():
            if account.is_locked:
                what = f"No order on {account_words(name, account.mode)} is sent or canceled"
                yield f"locked {name}", notice(Topic.LOCKED, now_ns, f"{what} until you run signoff unlock.")

    async def _about_outage(self, name: str, where: str, since_ns: int) -> list[Notice]:
        """What the venue said is left out, since it may quote an address with a key in it."""
        now_ns = self._desk.clock()
        down = f"The venue of {where} has not answered since {local_time(since_ns)}."
        notices = [notice(Topic.VENUE_DOWN, now_ns, down)]
        stops = await or_none(self._desk.store.read(lambda tx: standing_stops(tx, name))) or []
        if armed := sum(stop.state == "armed" for stop in stops):
            what = f"{counted(armed, 'stop')} on {where} cannot fire while its venue is down."
            notices.append(notice(Topic.STOP_BLOCKED, now_ns, what))
        return notices

    async def _moves(self) -> list[Notice]:
        desk, memory, accounts = self._desk, self._memory, list(self._desk.accounts.values())
        valued = [account.snapshot for account in accounts]
        if "move" in desk.config.alerts.mute or valued == self._valued:
            return []
        notices, memory.baselines = await desk.store.read(
            lambda tx: large_moves(tx, accounts, desk.config.alerts, memory.baselines)
        )
        self._valued = valued
        return notices

    async def _summary(self) -> list[Notice]:
        """One that fell due while the server was down goes out once the venues have been read."""
        desk, memory, now_ns = self._desk, self._memory, self._desk.clock()
        due_ns = last_due_ns(desk.config.alerts.summary_at, now_ns)
        are_read = all(each.is_locked or each.books.first_pass.is_set() for each in desk.accounts.values())
        if memory.summed_up_at_ns - now_ns > DAY_NS:  # the clock was far ahead, and has been set right
            memory.summed_up_at_ns = now_ns
        if due_ns <= memory.summed_up_at_ns or not are_read:
            return []
        is_wanted = "summary" not in desk.config.alerts.mute
        notices = [await daily_summary(desk, memory.summed_up_at_ns)] if is_wanted else []
        memory.summed_up_at_ns = now_ns
        return notices
