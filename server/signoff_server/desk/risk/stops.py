"""Keep each stop in step with the position that it covers. `desk/exits/firing.py` fires them."""

from collections import defaultdict
from decimal import Decimal

from pydantic import JsonValue

from signoff_server.core.exit_wording import describe_triggers
from signoff_server.core.lifecycle import RESERVING
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.context.views import instrument_view
from signoff_server.store import journal
from signoff_server.store.books import fills_of_request
from signoff_server.store.exposure import holdings
from signoff_server.store.orders import order_of_leg
from signoff_server.store.records import FillRow, InstrumentRow, LegRow, OrderRow, StopRow
from signoff_server.store.stops import stop_fired_as, stops_in
from signoff_server.store.tx import Tx
from signoff_shared.exits import PositionId, Protection
from signoff_shared.journal import EventKind
from signoff_shared.money import ZERO, plain, quantity
from signoff_shared.orders import Side

Holdings = dict[tuple[str | None, Side], Decimal]  # in one market, by owner and side


def add_stop(
    desk: Desk, tx: Tx, by: str, signed_seq: int, protection: Protection, entry: LegRow | None = None
) -> StopRow:
    """With an `entry`, it covers what that order fills, and not what is held already."""
    position = protection.position
    stop = StopRow(
        account=position.account,
        instrument_id=position.instrument_id,
        by=by,
        signed_seq=signed_seq,
        terms=protection.model_dump(mode="json"),
        count=ZERO if entry else min(protection.count, held_count(tx, position)),
        entry_leg_id=entry.id if entry else None,
    )
    tx.add(stop)
    tx.after_commit(desk.account(position.account).stop_wakeup.set)
    return stop


def describe_stop(tx: Tx, protection: Protection) -> str:
    """Such as "stop $0.50, no worse than $0.45 on 100 YES of FED-MAR"."""
    position = protection.position
    market = instrument_view(tx, position.instrument_id)
    held = market.holding(position.side, position.sign * protection.count)
    return f"{describe_triggers(protection)} on {held} of {market.symbol}"


def held_count(tx: Tx, position: PositionId) -> Decimal:
    """By the ledger."""
    return _count_in(holdings(tx, position.instrument_id), position)


def _count_in(held: Holdings, position: PositionId) -> Decimal:
    counts = (
        count
        for (owner, side), count in held.items()
        if side == position.side and position.owner in (None, owner or "")
    )
    return max(position.sign * sum(counts, ZERO), ZERO)


def entry_order(tx: Tx, stop: StopRow) -> OrderRow | None:
    return order_of_leg(tx, stop.entry_leg_id) if stop.entry_leg_id else None


def fee_count_of(tx: Tx, entry: OrderRow) -> Decimal:
    """The coins that its fills paid as fees, and that so never came."""
    if not entry.booked_count or tx.get(InstrumentRow, entry.instrument_id).kind != "spot":
        return ZERO
    fills = fills_of_request(tx, entry.request_id or 0)
    return sum((fill.fee_count for fill in fills if not fill.is_void), ZERO)


def follow_position(tx: Tx, instrument_id: int, fill_id: int | None = None) -> None:
    """Call this after each change to a market's holdings, so that no dip between two fills is missed."""
    for stop in stops_in(tx, instrument_id):
        if not is_behind(tx, stop):
            continue
        count, entry_count, may_grow = _as_it_stands(tx, stop)
        shrank_by, stop.count, stop.entry_count = stop.count - count, count, entry_count
        data: dict[str, JsonValue] = {}
        if fill_id and shrank_by > 0:  # in case that trade fails
            data = {"fill_id": fill_id, "shrank_by": plain(shrank_by)}
        if not (count or may_grow):
            end_stop(tx, stop, SIGNOFF, "It has nothing left to cover.", data)
        elif shrank_by > 0:
            what = f"follows its position down to {quantity(count)}"
            record_stop(tx, stop, "stop.changed", SIGNOFF, what, data)


def note_failed_trade(tx: Tx, trade: FillRow, held_before: Holdings) -> None:
    """The contracts that it had closed are back. Each stop covers them again, or says that it cannot."""
    request_id = tx.get(OrderRow, trade.order_id).request_id if trade.order_id else None
    if request_id and (stop := stop_fired_as(tx, request_id)):
        most = {"fired": stop.count, "failed": stop.count + trade.count}.get(stop.state, trade.count)
        if left_count := min(most, held_count(tx, stop.protection.position)):
            stop.is_standing = True
            fail_stop(tx, stop, left_count, f"A trade of #{request_id} failed after it matched.")
    for stop_id, shrank_by in _shrinkage_since(tx, trade).items():
        stop = tx.get(StopRow, stop_id)
        position = stop.protection.position
        back_count = min(shrank_by, held_count(tx, position) - _count_in(held_before, position))
        if back_count > 0 and not (request_id and stop.request_id == request_id):
            _grow_back(tx, stop, back_count)


def _shrinkage_since(tx: Tx, trade: FillRow) -> dict[int, Decimal]:
    """By stop: how far that trade, and the later ones in its market, took it down."""
    counts: dict[int, Decimal] = defaultdict(Decimal)
    for entry in journal.entries(tx, kinds=["stop.changed", "stop.ended"]):
        data = entry.data
        if data["instrument_id"] == trade.instrument_id and int(str(data.get("fill_id", 0))) >= trade.id:
            counts[int(str(data["stop_id"]))] += Decimal(str(data["shrank_by"]))
    return counts


def _grow_back(tx: Tx, stop: StopRow, back_count: Decimal) -> None:
    """One that has ended can never fire again, so it shows as failed."""
    why, count = "A trade failed after it matched.", min(stop.count + back_count, stop.protection.count)
    if stop.state in ("armed", "fired"):
        stop.count = count
        record_stop(tx, stop, "stop.changed", SIGNOFF, f"covers {quantity(count)} again. {why}")
    elif stop.state == "failed":
        fail_stop(tx, stop, count, why)
    elif stop.request_id or not stop.count:  # else an operator took it off
        stop.is_standing = True
        fail_stop(tx, stop, back_count, why)


def is_behind(tx: Tx, stop: StopRow) -> bool:
    """Whether `follow_position` would change it. One that has fired waits for its order's outcome."""
    count, entry_count, may_grow = _as_it_stands(tx, stop)
    is_changed = (count, entry_count) != (stop.count, stop.entry_count) or not (count or may_grow)
    return is_changed and stop.state != "fired"


def _as_it_stands(tx: Tx, stop: StopRow) -> tuple[Decimal, Decimal, bool]:
    """What it covers, what its entry order has filled, and whether that may fill further."""
    protection, entry_count, may_grow = stop.protection, stop.entry_count, False
    if stop.entry_leg_id and stop.state == "armed":
        order = entry_order(tx, stop)
        entry_count = order.booked_count - fee_count_of(tx, order) if order else ZERO
        leg = tx.get(LegRow, stop.entry_leg_id)
        may_grow = order.is_watched if order else leg.state in RESERVING or leg.was_guessed
    count = min(stop.count + entry_count - stop.entry_count, protection.count)
    return min(count, held_count(tx, protection.position)), entry_count, may_grow


def end_stop(tx: Tx, stop: StopRow, actor: str, why: str, data: dict[str, JsonValue] | None = None) -> None:
    stop.state, stop.is_standing, stop.reason = "ended", False, why
    record_stop(tx, stop, "stop.ended", actor, f"has ended. {why}", data)


def fail_stop(tx: Tx, stop: StopRow, left_count: Decimal, why: str) -> None:
    """It stays on show until the position is closed or protected anew, or an operator takes it off."""
    position = stop.protection.position
    market = instrument_view(tx, position.instrument_id)
    stop.state, stop.count, stop.reason = "failed", left_count, why
    held = market.holding(position.side, position.sign * left_count)
    record_stop(tx, stop, "stop.failed", SIGNOFF, f"leaves {held} of {market.symbol} unprotected. {why}")


def record_stop(
    tx: Tx, stop: StopRow, kind: EventKind, actor: str, what: str, data: dict[str, JsonValue] | None = None
) -> None:
    entry_request_id = tx.get(LegRow, stop.entry_leg_id).request_id if stop.entry_leg_id else None
    about = {"stop_id": stop.id, "signed_seq": stop.signed_seq, "instrument_id": stop.instrument_id}
    tx.record(
        kind,
        actor,
        f"Stop {stop.id} {what}",
        request_id=stop.request_id or entry_request_id,
        agent=stop.protection.position.owner or None,
        account=stop.account,
        data={**about, "count": plain(stop.count), **(data or {})},
    )
