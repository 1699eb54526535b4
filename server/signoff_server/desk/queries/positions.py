"""Positions as every screen and tool shows them: the venue's count, at the ledger's cost and mark."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from decimal import Decimal

from signoff_server.core.payoff import PAYOFFS
from signoff_server.core.records import Position
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.book_state import Place
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.views import instrument_view
from signoff_server.desk.risk.daily_loss import unrealised
from signoff_server.store import books
from signoff_server.store.books import Holding
from signoff_server.store.records import AccountRow
from signoff_server.store.tx import Tx
from signoff_shared.api.views import Holder, PositionBreak, PositionView
from signoff_shared.money import ZERO, usd
from signoff_shared.orders import on_side
from signoff_shared.text import clip


def position_views(
    desk: Desk, tx: Tx, account: Account, at_venue: list[Position] | None = None
) -> list[PositionView]:
    """By default, of the last pass, with the ledger's count wherever that pass may not show a fill."""
    traded_since: Collection[int | None] = ()
    if at_venue is None and (snapshot := account.snapshot):
        at_venue, shown_at_ns = snapshot.positions, snapshot.as_of_ns - account.capabilities.read_lag_ns
        if tx.get(AccountRow, account.name).positions_opened_at_ns is not None:
            traded_since = books.cash_moved_since(tx, account.name, shown_at_ns)
    holders: dict[Place, list[Holding]] = defaultdict(list)
    for holding in books.holdings(tx, account.name):
        holders[holding.instrument_id, holding.side].append(holding)
    positions = {
        (desk.instrument_ids[account.name, each.market_ref], each.side): each for each in at_venue or []
    }
    views = []
    for place in sorted({*holders, *positions}):
        whole = _total(holders[place]) if holders[place] else None
        if at_venue is not None and place[0] not in traded_since:
            if position := positions.get(place):
                whole = _as_at_venue(desk, account, place[0], position, whole)
            elif whole:
                whole = replace(whole, count=ZERO, cost=None)
        if whole:
            views.append(_view(tx, account, whole, holders[place]))
    return views


def position_breaks(tx: Tx, account: AccountRow) -> list[PositionBreak]:
    return [
        PositionBreak(
            instrument=instrument_view(tx, row.instrument_id),
            side=row.side,
            count=row.count if row.action == "buy" else -row.count,
            since_ns=row.at_ns,
        )
        for row in books.adjustments(tx, account, "break")
    ]


def differences(account: AccountRow, breaks: list[PositionBreak]) -> list[str]:
    """Where the books and the venue disagree, by how much, and how an operator ends it."""
    found = []
    if cash_usd := account.unexplained_cash_usd:
        more, kind = ("more", "deposit") if cash_usd > 0 else ("less", "withdrawal")
        found.append(
            f"{usd(abs(cash_usd))} {more} cash than its fills and payments explain. If it was a {kind}: "
            f"`signoff account explain {account.name} {kind}`."
        )
    for each in breaks:
        market, way = each.instrument, "came" if each.count > 0 else "left"
        held, side = market.amount(abs(each.count), each.side), market.side_word("yes")
        found.append(
            f"{held} of {clip(market.symbol, 60)} {way} with no fill. Give the{side} "
            f"price: `signoff payout {market.instrument_id} PRICE --note TEXT`."
        )
    return found


def _total(holdings: list[Holding]) -> Holding:
    costs = [holding.cost for holding in holdings if holding.cost is not None]
    count = sum((holding.count for holding in holdings), ZERO)
    return replace(holdings[0], count=count, cost=sum(costs, ZERO) if len(costs) == len(holdings) else None)


def _as_at_venue(
    desk: Desk, account: Account, instrument_id: int, position: Position, in_ledger: Holding | None
) -> Holding:
    """The venue's own cost counts only for as long as the ledger holds another count."""
    price = position.average_price
    if in_ledger and abs(in_ledger.count - position.count) <= account.capabilities.position_dust:
        price = None if in_ledger.cost is None else in_ledger.cost / in_ledger.count
    names = desk.instrument_names[instrument_id]
    cost = None if price is None else position.count * price
    return Holding(
        instrument_id,
        names.ref,
        names.kind,
        names.contract_size,
        None,
        position.side,
        position.count,
        cost,
    )


def _view(tx: Tx, account: Account, whole: Holding, holdings: list[Holding]) -> PositionView:
    pricing = account.books.prices.get(whole.market_ref)
    mark = pricing.mark if pricing else None
    price = account.books.bounds(whole.market_ref, whole.side, whole.kind)

    def holder(holding: Holding) -> Holder:
        gain = unrealised(holding, price)
        return Holder(
            agent=holding.owner,
            count=holding.count,
            average_price=_average_price(holding),
            unrealised_usd=gain.exact,
            unrealised_range=gain.view(),
        )

    return PositionView(
        account=account.name,
        instrument=instrument_view(tx, whole.instrument_id),
        side=whole.side,
        mark=on_side(mark.price, whole.side) if mark else None,
        mark_source=mark.source if mark else None,
        marked_at_ns=mark.at_ns if mark else None,
        holders=[holder(holding) for holding in holdings],
        **{name: value for name, value in holder(whole) if name != "agent"},
    )


def _average_price(holding: Holding) -> Decimal | None:
    if not holding.count or holding.cost is None:
        return None
    return PAYOFFS[holding.kind]().round_price(holding.cost / holding.count)
