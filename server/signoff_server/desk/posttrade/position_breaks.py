"""Compare the ledger with the venue's positions. A gap that no fill explains blocks new risk."""

from collections import defaultdict
from dataclasses import replace
from decimal import Decimal
from typing import Literal

from signoff_server.core.records import UNDERLYING, Position
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.book_state import Gap, Place
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.context.views import instrument_view
from signoff_server.desk.posttrade.booking import take_back
from signoff_server.desk.risk.mass_cancel import impose, own_halt, want_canceled
from signoff_server.store import books, ledger
from signoff_server.store.instruments import instruments_by_ref
from signoff_server.store.records import AccountRow, FillRow, InstrumentRow, OrderRow
from signoff_server.store.tx import Tx
from signoff_shared.clock import MINUTE_NS
from signoff_shared.money import ZERO, plain
from signoff_shared.orders import Side
from signoff_shared.policy import Scope

# Positions and fills are read one after the other, so a short gap is ordinary.
GAP_GRACE_NS = MINUTE_NS

Counts = dict[Place, Decimal]


async def check_positions(
    desk: Desk, account: Account, positions: dict[Place, Position], read_after_ns: int
) -> None:
    at_venue = _counts(account, [(place, position.count) for place, position in positions.items()])
    memory, shown_at_ns = account.books, read_after_ns - account.capabilities.read_lag_ns

    def look(tx: Tx) -> tuple[bool, Counts, set[int], set[int | None], set[int], bool]:
        row, in_ledger = tx.get(AccountRow, account.name), _in_ledger(tx, account)
        gaps = _gaps(account, at_venue, in_ledger)
        return (
            row.positions_opened_at_ns is not None,
            gaps,
            _in_doubt(tx, account) if gaps else set(),
            set(books.cash_moved_since(tx, account.name, shown_at_ns)) if gaps else set(),
            {each.instrument_id for each in books.adjustments(tx, row, "break")} if gaps else set(),
            bool(_uncovered(tx, account, at_venue, in_ledger)),
        )

    is_open, gaps, in_doubt, lately, broken, has_uncovered = await desk.store.read(look)
    before, memory.gaps = memory.gaps, {}
    for place, gap in gaps.items():
        if place[0] not in in_doubt:
            figures = (at_venue.get(place, ZERO), gap)
            memory.gaps[place] = Gap.followed(
                before.get(place), figures, desk.clock(), shown_at_ns, may_lag=place[0] in lately
            )
        elif place in before:  # a send may explain a new gap, but an older one keeps its age
            memory.gaps[place] = replace(before[place], still_since_ns=desk.clock())
    still = {place: gaps[place] for place, gap in memory.gaps.items() if gap.has_stood_still(shown_at_ns)}
    lasting = {place for place in still if shown_at_ns - memory.gaps[place].since_ns >= GAP_GRACE_NS}

    def record(tx: Tx) -> None:
        row, in_doubt = tx.get(AccountRow, account.name), _in_doubt(tx, account)
        unsettled = {*in_doubt, *books.cash_moved_since(tx, account.name, shown_at_ns)}
        gaps = _gaps(account, at_venue, _in_ledger(tx, account))
        if not is_open:
            unsettled |= books.own_orders_filled_since(tx, account.name, shown_at_ns)
            # A fill of Signoff's own order may show in the position before it is listed.
            ordered_in = books.awaiting_own_fills(tx, account.name)
            unsettled |= {place[0] for place in gaps if place[0] in ordered_in and place not in still}
        for place, gap in gaps.items():
            if not is_open and place[0] not in unsettled:
                rest = take_back(tx, row, "opening", place, gap)
                _adopt(tx, account, "opening", place, rest, positions)
            elif is_open and place[0] not in in_doubt and still.get(place) == gap:  # no fill came meanwhile
                rest = take_back(tx, row, "break", place, gap)
                if rest and place in lasting:
                    _adopt(tx, account, "break", place, rest, positions)
                    _record_gap(tx, account, place, rest)
                    if not _is_options_doing(tx, row, place[0], rest, gaps):
                        _block_new_risk(desk, tx, account, place[0])
        if not is_open and not any(instrument_id in unsettled for instrument_id, _ in gaps):
            # Just after a trade, a lagging read can agree by chance. A busy account has only such reads.
            memory.agreed_at_ns = memory.agreed_at_ns or tx.now_ns
            if unsettled <= {None} or tx.now_ns - memory.agreed_at_ns >= GAP_GRACE_NS:
                row.positions_opened_at_ns, memory.agreed_at_ns = tx.now_ns, None
        for order_id in _uncovered(tx, account, at_venue, _in_ledger(tx, account)):
            reason = "The contracts that it sells are gone, and here it would open the other side."
            want_canceled(desk, tx, tx.get(OrderRow, order_id), SIGNOFF, reason)

    if lasting or has_uncovered or not is_open or any(place[0] in broken for place in still):
        await desk.store.write(record)


def _in_doubt(tx: Tx, account: Account) -> set[int]:
    """The instruments in which a send, a fill that waits on one, or a corporate action may explain a gap."""
    watch = account.books.actions
    changing = (
        instruments_by_ref(tx, account.name, refs)
        if (refs := [*watch.awaited, *watch.arriving, *watch.miscounted])
        else []
    )
    return books.sends_in_doubt(tx, account.name) | account.books.held_back | {each.id for each in changing}


def _counts(account: Account, held: list[tuple[Place, Decimal]]) -> Counts:
    """Where the venue nets the two sides, NO counts as negative YES."""
    counts: Counts = defaultdict(Decimal)
    for (instrument_id, side), count in held:
        if side == "no" and account.capabilities.nets_yes_against_no:
            side, count = "yes", -count
        counts[instrument_id, side] += count
    return counts


def _in_ledger(tx: Tx, account: Account) -> Counts:
    rows = books.holdings(tx, account.name)
    return _counts(account, [((row.instrument_id, row.side), row.count) for row in rows])


def _gaps(account: Account, at_venue: Counts, in_ledger: Counts) -> Counts:
    """What the venue holds beyond the ledger."""
    places = sorted({*at_venue, *in_ledger})
    gaps = {place: at_venue.get(place, ZERO) - in_ledger.get(place, ZERO) for place in places}
    return {place: gap for place, gap in gaps.items() if abs(gap) > account.capabilities.position_dust}


def _adopt(
    tx: Tx,
    account: Account,
    tag: Literal["opening", "break"],
    place: Place,
    gap: Decimal,
    positions: dict[Place, Position],
) -> None:
    """Book the gap as outside's. What comes in costs what the venue says, or else its mark."""
    if not gap:
        return
    instrument = tx.get(InstrumentRow, place[0])
    side: Side = place[1]
    if instrument.nets_yes_against_no:  # in the words of the side that is held, or was
        held = books.holdings_in(tx, instrument.id)
        is_no = (instrument.id, "no") in positions or any(each.side == "no" for each in held)
        if gap < 0 if tag == "opening" else is_no:
            side, gap = "no", -gap
    position = positions.get((instrument.id, side))
    price = account.books.bounds(instrument.ref, side, instrument.kind).exact_price
    if position and position.average_price is not None and (tag == "opening" or position.count == gap):
        price = position.average_price
    row = FillRow(
        account=account.name,
        generation=tx.get(AccountRow, account.name).generation,
        ref=f"{tag}:{instrument.id}:{books.count_fills(tx, instrument.id)}",
        order_id=None,
        agent=None,
        instrument_id=instrument.id,
        side=side,
        action="buy" if gap > 0 else "sell",
        count=abs(gap),
        price=price,
        tag=tag,
        at_ns=0 if tag == "opening" else max(tx.now_ns, books.last_trade_at_ns(tx, instrument.id)),
    )
    ledger.post_fill(tx, tx.add(row))


def _record_gap(tx: Tx, account: Account, place: Place, gap: Decimal) -> None:
    instrument = instrument_view(tx, place[0])
    amount = instrument.amount(abs(gap), place[1])
    tx.record(
        "position.gap",
        SIGNOFF,
        f"The venue holds {amount} {'more' if gap > 0 else 'fewer'} of {instrument.symbol} "
        "than its fills explain.",
        account=account.name,
        data={"instrument_id": place[0], "side": place[1], "count": plain(gap)},
    )


def _is_options_doing(tx: Tx, account: AccountRow, instrument_id: int, gap: Decimal, gaps: Counts) -> bool:
    """Whether it is in an option, or is what options that left deliver. Their rows can be a day late."""
    instrument = tx.get(InstrumentRow, instrument_id)
    moved = {each.instrument_id: each.count for each in books.adjustments(tx, account, "break")}
    moved |= {place[0]: abs(count) for place, count in gaps.items()}
    options = [
        (option.contract_size, count)
        for option_id, count in moved.items()
        if (option := tx.get(InstrumentRow, option_id)).aliases.get(UNDERLYING) == instrument.ref
    ]
    is_in_whole_contracts = any(gap % size == 0 for size, _ in options)
    is_delivery = is_in_whole_contracts and abs(gap) <= sum(size * count for size, count in options)
    return is_delivery or UNDERLYING in instrument.aliases


def _block_new_risk(desk: Desk, tx: Tx, account: Account, instrument_id: int) -> None:
    reason = f"The position in instrument {instrument_id} differs from its fills. Check it at the venue."
    impose(desk, tx, own_halt(Scope(account=account.name), "reduce_only", reason, tx.now_ns))


def _uncovered(tx: Tx, account: Account, at_venue: Counts, in_ledger: Counts) -> list[int]:
    """Resting sells with nothing left to close. Either count can lag a fill, so both must say so."""
    if not account.capabilities.nets_yes_against_no:
        return []
    uncovered = []
    promised: Counts = defaultdict(Decimal)
    for order_id, instrument_id, side, resting_count in books.agents_resting_sells(tx, account.name):
        sign = 1 if side == "yes" else -1
        held = max(sign * each.get((instrument_id, "yes"), ZERO) for each in (at_venue, in_ledger))
        if promised[instrument_id, side] + resting_count > held:
            uncovered.append(order_id)
        else:
            promised[instrument_id, side] += resting_count
    return uncovered
