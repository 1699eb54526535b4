"""Book a corporate action once, carry over what was kept in the old shares, and say what happened."""

from dataclasses import replace
from decimal import Decimal
from itertools import pairwise

from signoff_server.core.corporate_actions import (
    CorporateAction,
    describe_announced,
    describe_booked,
    is_jump,
    is_nearer,
    is_slight,
)
from signoff_server.core.lots import share_out
from signoff_server.core.marks import Mark, Pricing, any_price
from signoff_server.core.records import Payment, Settlement
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.action_watch import Jump, Rescaled
from signoff_server.desk.context.desk import VENUE, Desk
from signoff_server.desk.posttrade.booking import book_payment, book_settlement
from signoff_server.desk.risk.old_terms import end_old_terms
from signoff_server.store import account_values, books, hindsight, ledger, payment_owners, valuations
from signoff_server.store.corporate_actions import actions_of
from signoff_server.store.records import AccountRow, CorporateActionRow, FillRow, InstrumentRow, MarkRow
from signoff_server.store.tx import Tx
from signoff_shared.allowlist import allows
from signoff_shared.clock import DAY_NS
from signoff_shared.money import ONE, ZERO, plain, usd

AWAITED_NS = 4 * DAY_NS  # how long the report of an announced action is waited for: over a weekend
_RELATED_NS = 60 * DAY_NS  # a stock dividend, or cash in lieu, can come weeks after its day


def note_announcement(
    desk: Desk, tx: Tx, account: Account, action: CorporateAction, ids: dict[str, int]
) -> None:
    """Its day has begun. Where nothing was held, no report will follow."""
    row = _new_row(tx, account, action, ids)
    if _partner(tx, row, within_ns=AWAITED_NS, is_booked=True):
        row.state = "moot"
        tx.add(row)
        return
    goes_on = is_slight(row.kind, row.old_count, row.new_count)
    row.state = "awaited" if not goes_on and _held_at(tx, row, row.at_ns) else "announced"
    tx.add(row)
    hindsight.convert(tx, row)
    if goes_on:
        return
    if row.state == "awaited":
        until = "Until the venue has entered it, the position has no price and can only be closed."
        _record(desk, tx, row, f"{describe_announced(action)}. {until}")
        end_old_terms(desk, tx, row.instrument_id, action, tx.now_ns)
        return
    # Signoff may hear of it only days later, from an order that is already in the new shares.
    end_old_terms(desk, tx, row.instrument_id, action, row.at_ns)
    if row.ratio and (mark := _last_mark(account, action)) and mark.at_ns < row.at_ns:
        _carry_mark(tx, account, action, row, row.ratio)


def note_jumps(tx: Tx, account: Account, jumps: dict[str, Jump], ids: dict[str, int]) -> None:
    """If a split is reported later, these say since when the price has been that of the new shares."""
    for ref, jump in jumps.items():
        name = f"jump:{ref}:{jump.at_ns}"
        as_split = CorporateAction(name, "split", ref, ref, jump.after, jump.before, jump.at_ns, jump.at_ns)
        row = _new_row(tx, account, as_split, ids)
        row.state = "jump"
        if all(each.ref != name for each in actions_of(tx, tx.get(AccountRow, account.name))):
            tx.add(row)


def book_action(desk: Desk, tx: Tx, account: Account, action: CorporateAction, ids: dict[str, int]) -> None:
    row = _new_row(tx, account, action, ids)
    if action.kind == "cash":
        _book_cash(tx, tx.add(row), action)
        return
    had_break = _take_back_breaks(tx, row, action.day_starts_at_ns)
    row.at_ns = _moment(tx, row, action)
    held = _held_at(tx, row, row.at_ns)
    announcement = _partner(tx, row, within_ns=_RELATED_NS, is_booked=False)
    earners = _earners(tx, row, announcement, held)
    is_for_holders = held and earners == _holders_at(tx, row, row.at_ns - 1)
    if not row.old_count and row.kind != "spin_off" and is_for_holders:
        row.old_count, row.new_count = held, held + action.new_count
        action = replace(action, old_count=row.old_count, new_count=row.new_count)
    elif _is_in_opening(tx, row, held):
        row.state = "moot"
        tx.add(row)
        return
    tx.add(row)
    summary = f"{describe_booked(action)}."
    if row.converts_lots:
        summary += " They keep their owners and their total cost."
    elif row.old_count:
        summary += f" The venue paid {usd(action.cash_usd)} for them."
    if had_break:
        summary += " This explains the difference in the position, so the account can be resumed."
    _record(desk, tx, row, summary)
    is_handed_out = row.kind == "stock_dividend" and not row.old_count
    if row.new_count and not (is_handed_out or is_slight(row.kind, row.old_count, row.new_count)):
        end_old_terms(desk, tx, row.instrument_id, action, tx.now_ns)
    if announcement is None:
        hindsight.convert(tx, row)
    if row.ratio:
        _convert(tx, account, action, row, row.ratio, announcement)
    elif row.old_count:
        settlement = Settlement(action.market_ref, action.cash_usd / row.old_count, row.at_ns)
        book_settlement(tx, account.name, row.instrument_id, settlement)
    else:
        _hand_out(tx, row, earners)
    if had_break:
        valuations.forget_market_since(tx, account.name, row.instrument_id, action.day_starts_at_ns)


def _new_row(tx: Tx, account: Account, action: CorporateAction, ids: dict[str, int]) -> CorporateActionRow:
    return CorporateActionRow(
        account=account.name,
        generation=tx.get(AccountRow, account.name).generation,
        ref=action.ref,
        kind=action.kind,
        state="booked",
        instrument_id=ids[action.market_ref],
        new_instrument_id=ids[action.new_market_ref],
        old_count=action.old_count,
        new_count=action.new_count,
        at_ns=action.at_ns,
        recorded_at_ns=tx.now_ns,
    )


def _partner(
    tx: Tx, row: CorporateActionRow, *, within_ns: int, is_booked: bool
) -> CorporateActionRow | None:
    """The report of an announcement, or the announcement of a report."""
    states = ("booked",) if is_booked else ("awaited", "announced")
    others = reversed(actions_of(tx, tx.get(AccountRow, row.account)))
    return next((each for each in others if each.state in states and each.is_like(row, within_ns)), None)


def _held_at(tx: Tx, row: CorporateActionRow, at_ns: int, instrument_id: int | None = None) -> Decimal:
    lots = ledger.lots_at(tx, instrument_id or row.instrument_id, row.generation, at_ns)
    return sum((lot.count for lot in lots), ZERO)


def _holders_at(tx: Tx, row: CorporateActionRow, at_ns: int) -> payment_owners.Weights:
    return payment_owners.holders_at(tx, tx.get(AccountRow, row.account), row.instrument_id, at_ns)


def _earners(
    tx: Tx, row: CorporateActionRow, announcement: CorporateActionRow | None, held: Decimal
) -> payment_owners.Weights:
    """Shares that come for nothing may do so weeks after their day, when their earners have sold."""
    at_ns = row.at_ns - 1
    if announcement and row.kind != "split":
        at_ns = announcement.at_ns
    elif not held:
        account = tx.get(AccountRow, row.account)
        at_ns = payment_owners.last_held_at_ns(tx, account, row.instrument_id, None, at_ns)
    return _holders_at(tx, row, at_ns)


def _moment(tx: Tx, row: CorporateActionRow, action: CorporateAction) -> int:
    """The new shares may trade before the venue enters the action. It came while the old count was held."""
    fills = books.adjustments(tx, tx.get(AccountRow, row.account), "normal", row.instrument_id)
    moments = {action.at_ns, *(f.at_ns for f in fills if action.day_starts_at_ns <= f.at_ns < action.at_ns)}
    latest_first = sorted(moments, reverse=True) if row.old_count else []
    if row.kind == "split" and not row.old_count:  # with no old count to go by, the price tells
        return _first_in_new_shares(tx, row, fills, moments)
    return next((at_ns for at_ns in latest_first if _held_at(tx, row, at_ns) == row.old_count), action.at_ns)


def _first_in_new_shares(tx: Tx, row: CorporateActionRow, fills: list[FillRow], moments: set[int]) -> int:
    prices = [(each.at_ns, each.price or ZERO) for each in sorted(fills, key=lambda each: each.at_ns)]
    for (_, before), (at_ns, price) in pairwise(prices):
        held = _held_at(tx, row, at_ns) if at_ns in moments and is_jump(before, price) else ZERO
        if held and is_nearer(price * (held + row.new_count) / held, before, price):
            return at_ns
    return row.at_ns


def _is_in_opening(tx: Tx, row: CorporateActionRow, held: Decimal) -> bool:
    """Whether the account already had the new shares when Signoff first read it."""
    if row.old_count and held == row.old_count:
        return False
    account = tx.get(AccountRow, row.account)
    came_with = books.adjustments(tx, account, "opening", row.new_instrument_id)
    return bool(came_with) and _held_at(tx, row, row.at_ns, row.new_instrument_id) == row.new_count


def _take_back_breaks(tx: Tx, row: CorporateActionRow, since_ns: int) -> bool:
    """Returns whether there were any. One that the action does not explain is raised again."""
    breaks = [
        each
        for each in books.adjustments(tx, tx.get(AccountRow, row.account), "break")
        if each.instrument_id in (row.instrument_id, row.new_instrument_id)
        and each.at_ns >= since_ns - DAY_NS
    ]
    for each in breaks:
        each.is_void = True
        ledger.post_fill(tx, each)
    return bool(breaks)


def _book_cash(tx: Tx, row: CorporateActionRow, action: CorporateAction) -> None:
    """It goes to those who held the old shares, like a dividend."""
    causes = [
        each
        for each in actions_of(tx, tx.get(AccountRow, row.account))
        if (each.state == "booked" and each.old_count)
        and row.instrument_id in (each.instrument_id, each.new_instrument_id)
        and 0 <= row.at_ns - each.at_ns < _RELATED_NS
    ]
    cause = causes[-1] if causes else row
    payment = Payment(action.ref, "dividend", action.cash_usd, cause.at_ns, held_at_ns=cause.at_ns - 1)
    book_payment(tx, row.account, cause.instrument_id, payment)
    summary = f"Cash for shares of {action.market_ref}: {usd(action.cash_usd, signed=True)}"
    about = {"kind": payment.kind, "amount_usd": plain(action.cash_usd)}
    tx.record(
        "payment", VENUE, summary, account=row.account, data={**about, "instrument_id": cause.instrument_id}
    )


def _hand_out(tx: Tx, row: CorporateActionRow, earners: payment_owners.Weights) -> None:
    for owner, count in zip(earners, share_out(row.new_count, list(earners.values())), strict=True):
        fill = FillRow(
            account=row.account,
            generation=row.generation,
            ref=f"{row.ref}:{owner}",
            order_id=None,
            agent=owner or None,
            instrument_id=row.new_instrument_id,
            side="yes",
            action="buy",
            count=count,
            price=ZERO,
            tag="distribution",
            at_ns=row.at_ns,
        )
        ledger.post_fill(tx, tx.add(fill))


def _convert(
    tx: Tx,
    account: Account,
    action: CorporateAction,
    row: CorporateActionRow,
    ratio: Decimal,
    announcement: CorporateActionRow | None,
) -> None:
    """If the price changed with no word of why, it has already been taken for a real move."""
    stored, mark = tx.find(MarkRow, row.instrument_id), _last_mark(account, action)
    opening = stored.opening_low if stored else None
    is_same_market = row.instrument_id == row.new_instrument_id
    jump = _jump_like(tx, row, ratio, announcement.at_ns if announcement else row.at_ns - AWAITED_NS)
    was_misread = bool(jump or (opening and mark and is_nearer(mark.price, opening / ratio, opening)))
    has_lapsed = announcement and mark and mark.at_ns - announcement.at_ns >= AWAITED_NS
    is_opening_new = jump.at_ns <= tx.get(AccountRow, row.account).day_opened_at_ns if jump else has_lapsed
    if not (is_opening_new and is_same_market and is_jump(ONE, ratio)):
        is_mark_old = not (was_misread and is_same_market)
        account_values.convert_marks(tx, row, ratio, is_mark_old=is_mark_old)
        _carry_mark(tx, account, action, row, ratio if is_mark_old else ONE)
    ledger.post_conversion(tx, row)
    if was_misread:
        since_ns = min(action.day_starts_at_ns, (jump or row).at_ns)
        valuations.forget_market_since(tx, account.name, row.instrument_id, since_ns)


def _jump_like(tx: Tx, row: CorporateActionRow, ratio: Decimal, since_ns: int) -> CorporateActionRow | None:
    rows = actions_of(tx, tx.get(AccountRow, row.account))
    jumps = (each for each in rows if each.state == "jump" and each.instrument_id == row.instrument_id)
    like = (each for each in jumps if each.at_ns >= since_ns and not is_jump(each.ratio or ONE, ratio))
    return next(like, None) if is_jump(ONE, ratio) else None


def _last_mark(account: Account, action: CorporateAction) -> Mark | None:
    pricing = account.books.prices.get(action.market_ref)
    return pricing.last_mark if pricing else None


def _carry_mark(
    tx: Tx, account: Account, action: CorporateAction, row: CorporateActionRow, ratio: Decimal
) -> None:
    """The last mark stands in for the new shares, which have no price until their market is next read."""
    memory, new_ref = account.books, action.new_market_ref

    def carry() -> None:
        before = memory.prices.get(action.market_ref)
        if not (before and before.last_mark) or (new_ref != action.market_ref and new_ref in memory.prices):
            return
        mark = replace(before.last_mark, price=before.last_mark.price / ratio)
        memory.prices[new_ref] = pricing = Pricing(any_price("spot"), before.quoted_at_ns, mark)
        memory.actions.rescaled[new_ref] = Rescaled(ratio, tx.now_ns)
        if snapshot := account.snapshot:  # its prices are the next to be stored
            account.snapshot = replace(snapshot, prices=snapshot.prices | {row.new_instrument_id: pricing})

    tx.after_commit(carry)


def _record(desk: Desk, tx: Tx, row: CorporateActionRow, summary: str) -> None:
    if row.state == "booked" and row.new_count and (agents := _kept_out(desk, tx, row)):
        symbol = tx.get(InstrumentRow, row.new_instrument_id).symbol
        summary += f" {' and '.join(agents)} cannot trade {symbol} until you add it with `agent set --allow`."
    tx.record(
        "corporate_action",
        VENUE,
        summary,
        account=row.account,
        data={
            "kind": row.kind,
            "state": row.state,
            "instrument_id": row.instrument_id,
            "new_instrument_id": row.new_instrument_id,
            "old_count": plain(row.old_count),
            "new_count": plain(row.new_count),
        },
    )


def _kept_out(desk: Desk, tx: Tx, row: CorporateActionRow) -> list[str]:
    """The agents that may trade the old market and not the new. Only an operator widens an allowlist."""
    old, new = (tx.get(InstrumentRow, each) for each in (row.instrument_id, row.new_instrument_id))
    return sorted(
        each.agent
        for each in desk.principals.agents.values()
        if row.account in each.accounts
        and allows(each.policy.allow, old.id, old.symbol)
        and not allows(each.policy.allow, new.id, new.symbol)
    )
