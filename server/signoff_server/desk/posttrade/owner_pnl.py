"""Each owner's net P&L on an account, and the record of how it has gone."""

from collections import defaultdict
from decimal import Decimal

from signoff_server.core.marks import NOTHING, Bounds, any_price
from signoff_server.desk.context.book_state import Books
from signoff_server.desk.risk.daily_loss import has_traded_unlike_shares, unrealised
from signoff_server.store import books, scores, valuations
from signoff_server.store.books import Holding
from signoff_server.store.records import AccountRow
from signoff_server.store.tx import Tx
from signoff_shared.money import MICRO, ZERO
from signoff_shared.orders import on_side


def unrealised_by_owner(tx: Tx, account: AccountRow, memory: Books) -> dict[str | None, Bounds]:
    """With the contracts that left the account at no known price, which may have fetched anything."""
    found: dict[str | None, Bounds] = defaultdict(lambda: NOTHING)
    for held in books.holdings(tx, account.name):
        found[held.owner] += _gain(held, memory.bounds(held.market_ref, held.side, held.kind))
    for gone in books.missing(tx, account):
        found[gone.owner] += _gain(gone, any_price(gone.kind))
    return found


def has_new_extreme(tx: Tx, account_name: str, memory: Books) -> bool:
    """Whether someone's high, low or drawdown would be lost if it waited for the minute's record."""
    nets = _nets_usd(tx, account_name, memory)
    return any(valuations.is_new_extreme(tx, account_name, owner, usd) for owner, usd in nets.items())


def record_nets(tx: Tx, account_name: str, memory: Books) -> None:
    for owner, net_usd in _nets_usd(tx, account_name, memory).items():
        valuations.record(tx, account_name, owner, tx.now_ns, net_usd)


def _gain(held: Holding, price: Bounds) -> Bounds:
    if held.cost is not None:
        return unrealised(held, price)
    units = held.count * held.contract_size  # with no known cost, they may have cost any price
    return price.worth_usd(units) + any_price(held.kind).worth_usd(-units)


def _nets_usd(tx: Tx, account_name: str, memory: Books) -> dict[str | None, Decimal]:
    if has_traded_unlike_shares(tx, account_name, memory):
        return {}
    nets = {owner: totals.booked_usd for owner, totals in scores.totals(tx, account_name).items()}
    for held in (*books.holdings(tx, account_name), *books.missing(tx, tx.get(AccountRow, account_name))):
        nets[held.owner] = nets.get(held.owner, ZERO) + _last_known_gain_usd(held, memory)
    return nets


def _last_known_gain_usd(held: Holding, memory: Books) -> Decimal:
    """At its last mark, so that an outage makes no drawdown. With none, only what is certain counts."""
    if held.cost is None:
        return ZERO
    pricing = memory.prices.get(held.market_ref)
    if pricing and pricing.last_mark:
        price = on_side(pricing.last_mark.price, held.side)
    else:
        price = memory.bounds(held.market_ref, held.side, held.kind).clip(held.cost / held.count)
    return ((held.count * price - held.cost) * held.contract_size).quantize(MICRO)
