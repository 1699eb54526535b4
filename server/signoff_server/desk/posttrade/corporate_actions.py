"""Ask the venue about corporate actions, and work out which markets are in the middle of one."""

from dataclasses import replace
from decimal import Decimal

from signoff_server.core.corporate_actions import CorporateAction, is_same_stake, name_of
from signoff_server.core.records import Position
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.action_watch import ActionWatch, Doubt, Rescaled
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.marketdata.instruments import ids_of
from signoff_server.desk.marketdata.markets import venue_with
from signoff_server.desk.posttrade.action_booking import (
    AWAITED_NS,
    book_action,
    note_announcement,
    note_jumps,
)
from signoff_server.store import books, hindsight
from signoff_server.store.books import Holding
from signoff_server.store.corporate_actions import actions_of
from signoff_server.store.records import AccountRow, CorporateActionRow, InstrumentRow
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import HasCorporateActions
from signoff_shared.clock import DAY_NS, HOUR_NS, MINUTE_NS, SECOND_NS
from signoff_shared.errors import Refusal, or_refusal
from signoff_shared.money import ZERO, quantity

REPORTS_EVERY_NS = 10 * SECOND_NS
ANNOUNCEMENTS_EVERY_NS = HOUR_NS
_OVERLAP_NS = 7 * DAY_NS
_REPORTS, _ANNOUNCEMENTS = "corporate actions", "announced corporate actions"
_NONE = (ZERO, ZERO)

Stakes = dict[str, tuple[Decimal, Decimal]]  # a count and its cost, by the venue's id of the market


async def sync_corporate_actions(desk: Desk, account: Account) -> None:
    """Call this after the fills are booked."""
    if not account.offers(HasCorporateActions):
        account.books.actions = ActionWatch()  # it may have been locked, and so of no known kind
        return
    watch, unread = account.books.actions, account.books.unread
    if believed := dict(watch.believed):
        ids = await ids_of(desk, account, believed)
        await desk.store.write(lambda tx: note_jumps(tx, account, believed, ids))
        watch.believed.clear()
    watch.watched, row = await desk.store.read(
        lambda tx: (_markets_to_watch(tx, account), tx.get(AccountRow, account.name))
    )
    watch.mispriced = {ref: doubt for ref, doubt in watch.mispriced.items() if ref in watch.watched}
    watch.jumps = {ref: is_checked for ref, is_checked in watch.jumps.items() if ref in watch.watched}
    jumps = watch.unchecked_jumps
    if watch.unread_since_ns is None:
        watch.unread_since_ns = row.valued_at_ns - _OVERLAP_NS
    since_ns = max(watch.unread_since_ns, row.books_start_at_ns)
    await _read_announcements(desk, account, since_ns, is_urgent=bool(jumps))
    reports = await _read_reports(desk, account, since_ns, is_urgent=bool(jumps))

    stored = await desk.store.read(lambda tx: actions_of(tx, row))
    known, now_ns = {each.ref for each in stored}, desk.clock()
    begun = [each for each in watch.announced if each.ref not in known and since_ns <= each.at_ns <= now_ns]
    new = [each for each in reports or [] if each.ref not in known and since_ns <= each.at_ns]
    entered = [action for each in new if (action := _as_borne_out(watch, each))]
    # One at a time, since each changes the marks in memory that the next starts from.
    for action in sorted([*begun, *entered], key=lambda each: (each.at_ns, each.kind == "cash")):
        await _store(desk, account, action, is_announcement=action in begun)
    await desk.store.read(lambda tx: _recall(tx, account))
    watch.asked_about = jumps  # answered or not, since a stop cannot wait for a list that is down
    if reports is not None and _ANNOUNCEMENTS not in unread and watch.apart is not None:
        watch.unread_since_ns = now_ns - _OVERLAP_NS


async def check_counts(desk: Desk, account: Account, positions: list[Position]) -> None:
    """Notice a split or a new symbol in the venue's positions. A jump that none explains is a real move."""
    if not account.offers(HasCorporateActions):
        return
    watch, now_ns = account.books.actions, desk.clock()
    held, broken = await desk.store.read(lambda tx: (books.holdings(tx, account.name), _broken(tx, account)))
    in_books, at_venue = _stakes(held, positions)
    apart = {
        ref for ref in {*in_books, *at_venue} if in_books.get(ref, _NONE)[0] != at_venue.get(ref, _NONE)[0]
    }
    # It lasts while the counts differ, since a sale meanwhile takes the costs apart.
    miscounted, news = {ref: doubt for ref, doubt in watch.miscounted.items() if ref in apart}, []
    for refs, why in _miscounts(in_books, at_venue).items():
        if refs[0] not in miscounted and refs[0] not in watch.lapsed:
            awaited = watch.awaited.get(refs[0])
            miscounted |= dict.fromkeys(refs, Doubt(why, awaited.since_ns if awaited else now_ns))
            news += [] if awaited else [(refs[0], why)]
    watch.miscounted = {ref: each for ref, each in miscounted.items() if now_ns - each.since_ns < AWAITED_NS}
    watch.lapsed = (watch.lapsed & apart) | (miscounted.keys() - watch.miscounted.keys())
    counts = {
        ref: (in_books.get(ref, _NONE)[0] - broken.get(ref, ZERO), at_venue.get(ref, _NONE)[0])
        for ref in {*apart, *broken}
    }
    watch.apart = {ref: pair for ref, pair in counts.items() if pair[0] != pair[1]}
    watch.jumps |= dict.fromkeys(watch.asked_about & watch.jumps.keys(), True)
    for ref in watch.doubts:
        _unprice(account, ref)
    for ref, why in news:
        await _say_miscounted(desk, account, ref, why)


def load_actions(tx: Tx, account: Account) -> None:
    """At a start, before any price is read."""
    if account.offers(HasCorporateActions) or account.is_locked:
        account.books.actions.watched = _markets_to_watch(tx, account)
        _recall(tx, account)


def _as_borne_out(watch: ActionWatch, action: CorporateAction) -> CorporateAction | None:
    """A report with one side may be half of one, or of some of the shares. The venue's count decides."""
    in_books, at_venue = (watch.apart or {}).get(action.market_ref, _NONE)
    if action.kind == "split" and not action.old_count:
        change = at_venue - in_books
        is_it = change == action.new_count or (in_books < 0 and change == -action.new_count)
        return replace(action, new_count=change) if is_it and in_books else None
    if action.old_count and not action.new_count and action.market_ref in watch.watched:
        return action if in_books and not at_venue else None
    return action


def _broken(tx: Tx, account: Account) -> dict[str, Decimal]:
    """What breaks have added to the books, by the venue's id of the market."""
    added: dict[str, Decimal] = {}
    for each in books.adjustments(tx, tx.get(AccountRow, account.name), "break"):
        ref = tx.get(InstrumentRow, each.instrument_id).ref
        added[ref] = added.get(ref, ZERO) + (each.count if each.action == "buy" else -each.count)
    return added


def _markets_to_watch(tx: Tx, account: Account) -> set[str]:
    return {
        *(holding.market_ref for holding in books.holdings(tx, account.name)),
        *(order.market_ref for order in books.resting_by_ref(tx, account.name).values()),
        *books.markets_waited_on(tx, account.name),
        *(tx.get(InstrumentRow, each.instrument_id).ref for each in hindsight.followed(tx, account.name)),
    }


async def _read_announcements(desk: Desk, account: Account, since_ns: int, *, is_urgent: bool) -> None:
    watch, unread, now_ns = account.books.actions, account.books.unread, desk.clock()
    age_ns, refs = abs(now_ns - watch.announced_at_ns), set(watch.watched)
    if _ANNOUNCEMENTS in unread:
        is_due = is_urgent or age_ns >= MINUTE_NS
    else:
        is_due = is_urgent or age_ns >= ANNOUNCEMENTS_EVERY_NS or not refs <= watch.announced_for
    if not is_due:
        return
    watch.announced_at_ns = now_ns
    venue = venue_with(account, HasCorporateActions)
    found = await or_refusal(account.ask(venue.announced_actions(sorted(refs), since_ns)))
    if isinstance(found, Refusal):
        unread[_ANNOUNCEMENTS] = found.cause
    else:
        unread.pop(_ANNOUNCEMENTS, None)
        watch.announced, watch.announced_for = found, refs


async def _read_reports(
    desk: Desk, account: Account, since_ns: int, *, is_urgent: bool
) -> list[CorporateAction] | None:
    """`None` if they were not read. One is placed among the fills, so it waits while those are unread."""
    watch, unread, now_ns = account.books.actions, account.books.unread, desk.clock()
    is_due = abs(now_ns - watch.reported_at_ns) >= REPORTS_EVERY_NS or is_urgent
    if not is_due or "fills" in unread:
        return None
    watch.reported_at_ns = now_ns
    found = await or_refusal(
        account.ask(venue_with(account, HasCorporateActions).corporate_actions(since_ns))
    )
    if isinstance(found, Refusal):
        unread[_REPORTS] = found.cause
        return None
    unread.pop(_REPORTS, None)
    return found


async def _store(desk: Desk, account: Account, action: CorporateAction, *, is_announcement: bool) -> None:
    ids = await ids_of(desk, account, [action.market_ref, action.new_market_ref])
    # So that nobody values or trades it between the new count and the new mark.
    doubt = Doubt(f"The {name_of(action.kind)} of {action.market_ref} is being booked.", desk.clock())
    account.books.actions.awaited.setdefault(action.market_ref, doubt)
    _unprice(account, action.market_ref)
    store = note_announcement if is_announcement else book_action
    await desk.store.write(lambda tx: store(desk, tx, account, action, ids))


def _recall(tx: Tx, account: Account) -> None:
    """From the store, so that a restart changes nothing."""
    rows, watch = actions_of(tx, tx.get(AccountRow, account.name)), account.books.actions
    recent = [row for row in rows if tx.now_ns - row.at_ns < AWAITED_NS]

    def ref(instrument_id: int) -> str:
        return tx.get(InstrumentRow, instrument_id).ref

    def is_entered(row: CorporateActionRow) -> bool:
        return any(each.state in ("booked", "moot") and each.is_like(row, AWAITED_NS) for each in rows)

    awaited = [row for row in recent if row.state == "awaited" and not is_entered(row)]
    watch.awaited = {
        ref(instrument_id): Doubt(why, row.at_ns)
        for row in awaited
        for why in [f"The venue has yet to enter the {name_of(row.kind)} of {ref(row.instrument_id)}."]
        for instrument_id in (row.instrument_id, row.new_instrument_id)
        if instrument_id == row.instrument_id or row.kind == "symbol_change"
    }
    watch.arriving = {ref(row.new_instrument_id) for row in awaited}
    stored = {
        ref(row.instrument_id): Rescaled(row.ratio, row.recorded_at_ns)
        for row in recent
        if row.state in ("booked", "announced") and row.ratio and row.instrument_id == row.new_instrument_id
    }
    watch.rescaled = stored | watch.rescaled


def _stakes(held: list[Holding], positions: list[Position]) -> tuple[Stakes, Stakes]:
    """The ledger's and the venue's."""
    in_books: Stakes = {}
    for each in held:
        count, cost = in_books.get(each.market_ref, _NONE)
        in_books[each.market_ref] = count + each.count, cost + (each.cost or ZERO)
    return in_books, {
        each.market_ref: (each.count, each.count * (each.average_price or ZERO)) for each in positions
    }


def _miscounts(in_books: Stakes, at_venue: Stakes) -> dict[tuple[str, ...], str]:
    """Where the venue has the ledger's cost with another count, or under another symbol."""
    found: dict[tuple[str, ...], str] = {}
    for ref, (count, cost) in in_books.items():
        if ref in at_venue and count and cost and is_same_stake(count, cost, *at_venue[ref]):
            counts = f"{quantity(at_venue[ref][0])} of {ref} where the books have {quantity(count)}"
            found[ref,] = f"The venue shows {counts}, at the same cost, as around a split."
        elif ref not in at_venue and cost:
            for other in sorted(at_venue.keys() - in_books.keys()):
                if abs(at_venue[other][1] - cost) <= abs(cost) / 1000:
                    found[ref, other] = (
                        f"The venue shows {other} where the books have {ref}, at the same cost."
                    )
    return found


async def _say_miscounted(desk: Desk, account: Account, ref: str, why: str) -> None:
    """Not where the venue's positions are only behind its own report."""
    instrument_id = desk.instrument_ids[account.name, ref]

    def say(tx: Tx) -> None:
        rows = actions_of(tx, tx.get(AccountRow, account.name))
        recent = (row for row in rows if row.state != "jump" and tx.now_ns - row.at_ns < AWAITED_NS)
        if not any(row.new_instrument_id == instrument_id for row in recent):
            summary = f"{why} Until it says why, the position has no price, and its stops cannot fire."
            data = {"instrument_id": instrument_id}
            tx.record("corporate_action", SIGNOFF, summary, account=account.name, data=dict(data))

    await desk.store.write(say)


def _unprice(account: Account, ref: str) -> None:
    if pricing := account.books.prices.get(ref):
        account.books.prices[ref] = pricing.unquoted("spot")
