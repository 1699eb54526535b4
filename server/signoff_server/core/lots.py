"""Which lots a trade closes and opens, and whose gain, fee and cash each part of it is.

An owner is an agent's name, or `None` for whatever was traded outside Signoff.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from decimal import ROUND_DOWN, Decimal
from typing import Literal

from signoff_shared.money import MICRO, ONE, ZERO
from signoff_shared.orders import Side, on_side

# "forced": the venue traded, as in a liquidation. "adjustment": contracts came or went, and no cash moved.
TradeKind = Literal["trade", "forced", "settlement", "adjustment"]


@dataclass(frozen=True, order=True)
class Lot:
    """Contracts that one fill opened. Lots sort oldest first."""

    opened_at_ns: int
    fill_id: int
    owner: str | None
    side: Side
    count: Decimal  # negative: short
    price: Decimal | None  # None: they came with no known cost


@dataclass(frozen=True)
class Trade:
    fill_id: int
    at_ns: int
    trader: str | None
    side: Side
    count: Decimal  # negative: a sale. A settlement closes every lot, whatever its count
    price: Decimal | None  # of `side`; only an adjustment may have none
    fee_usd: Decimal = ZERO
    kind: TradeKind = "trade"
    fee_count: Decimal = ZERO  # coins that paid the fee, or part of it. `fee_usd` includes their value

    @property
    def net_count(self) -> Decimal:
        """How far it moves the position."""
        return self.count - self.fee_count


@dataclass(frozen=True)
class Posting:
    """The part of a trade that opened or closed one lot."""

    lot: Lot  # with just the contracts of this part
    is_closing: bool
    price: Decimal | None  # of the lot's side. None: the contracts left at no known price
    realised_usd: Decimal = ZERO
    fee_usd: Decimal = ZERO
    cash_usd: Decimal = ZERO  # after the fee, as if margined contracts were paid for in full
    volume_usd: Decimal = ZERO
    traded_count: Decimal = ZERO  # its part of the trade's count, with any coins that paid the fee


def closes(trade: Trade, side: Side, held_count: Decimal, *, nets: bool) -> bool:
    """Whether a trade reduces a holding. Where the venue `nets`, buying one side is selling the other."""
    if trade.kind == "settlement":
        return True
    return held_count * trade.count < 0 if side == trade.side else nets and held_count * trade.count > 0


def post(
    lots: list[Lot], trade: Trade, *, nets: bool, contract_size: Decimal
) -> tuple[list[Lot], list[Posting]]:
    """The lots after a trade, and its postings. The trader's own lots close first, then the oldest."""
    has_trader = trade.kind != "forced" or trade.trader is not None
    closable = [lot for lot in lots if closes(trade, lot.side, lot.count, nets=nets)]
    left = sum((abs(lot.count) for lot in lots), ZERO) if trade.kind == "settlement" else abs(trade.net_count)
    remaining, postings = {lot.fill_id: lot for lot in lots}, []
    for lot in sorted(closable, key=lambda lot: (has_trader and lot.owner != trade.trader, lot)):
        if not (count := min(abs(lot.count), left).copy_sign(lot.count)):
            break
        left -= abs(count)
        remaining[lot.fill_id] = replace(lot, count=lot.count - count)
        postings.append(_closing(replace(lot, count=count), trade, contract_size))
    if left:
        postings.append(_opening(left, trade, contract_size, nets=nets))
        remaining[trade.fill_id] = postings[-1].lot
    if not postings and trade.fee_count:  # so small that its fee took all of it
        postings.append(_opening(ZERO, trade, contract_size, nets=nets))
    return [lot for lot in remaining.values() if lot.count], _charged(
        postings, trade, contract_size, nets=nets
    )


def reopen(lots: list[Lot], closed: list[Lot]) -> list[Lot]:
    """The lots as they were before those parts of them were closed."""
    whole: dict[int, Lot] = {}
    for part in (*lots, *closed):
        before = whole.get(part.fill_id)
        whole[part.fill_id] = replace(part, count=part.count + before.count) if before else part
    return list(whole.values())


def share_payment(
    lots: list[Lot], amount_usd: Decimal, weights: dict[str | None, Decimal] | None = None
) -> dict[str | None, Decimal]:
    """By the owners' `weights`, or else among the market's holders by size. With neither it is outside's."""
    held: dict[str | None, Decimal] = defaultdict(Decimal, weights or {})
    for lot in [] if weights else sorted(lots):
        held[lot.owner] += abs(lot.count)
    return dict(zip(held, share_out(amount_usd, list(held.values())), strict=True)) or {None: amount_usd}


def share_out(total_usd: Decimal, weights: list[Decimal]) -> list[Decimal]:
    """Parts in proportion to `weights` that add up to exactly the total."""
    whole = sum(weights)
    parts = [(total_usd * weight / whole).quantize(MICRO, ROUND_DOWN) for weight in weights[:-1]]
    return [*parts, total_usd - sum(parts)] if weights else []


def coin_fee_usd(fee_count: Decimal, price: Decimal) -> Decimal:
    return (fee_count * price).quantize(MICRO)


def _charged(postings: list[Posting], trade: Trade, contract_size: Decimal, *, nets: bool) -> list[Posting]:
    """With the fee shared by size. The last takes what rounding leaves, so that the cash is the trade's."""
    price = trade.price if trade.kind in ("trade", "forced") else None
    counts = [abs(posting.lot.count) for posting in postings]
    fees_usd, cash_usd = share_out(trade.fee_usd, counts), [posting.cash_usd for posting in postings]
    if postings and price is not None and not nets:
        counts[-1] += abs(trade.count) - abs(trade.net_count)
        paid_usd = (trade.count * contract_size * price).quantize(MICRO) - coin_fee_usd(
            trade.fee_count, price
        )
        cash_usd[-1] = -paid_usd - sum(cash_usd[:-1])
    each_usd = abs(price or ZERO) * contract_size
    return [
        replace(posting, fee_usd=fee, cash_usd=cash - fee, volume_usd=count * each_usd, traded_count=count)
        for posting, count, fee, cash in zip(postings, counts, fees_usd, cash_usd, strict=True)
    ]


def _closing(lot: Lot, trade: Trade, contract_size: Decimal) -> Posting:
    if trade.kind == "adjustment" or trade.price is None:
        return Posting(lot, is_closing=True, price=None)
    price = on_side(on_side(trade.price, trade.side), lot.side)
    units = lot.count * contract_size
    realised_usd = ZERO if lot.price is None else units * (price - lot.price)
    return Posting(lot, True, price, realised_usd.quantize(MICRO), cash_usd=(units * price).quantize(MICRO))


def _opening(count: Decimal, trade: Trade, contract_size: Decimal, *, nets: bool) -> Posting:
    side, count, price = trade.side, count.copy_sign(trade.count), trade.price
    if nets and count < 0:  # to sell what is not held is to buy the other side
        side, count, price = "no" if side == "yes" else "yes", -count, None if price is None else ONE - price
    lot = Lot(trade.at_ns, trade.fill_id, trade.trader, side, count, price)
    paid_usd = ZERO if trade.kind == "adjustment" or price is None else count * contract_size * price
    return Posting(lot, is_closing=False, price=price, cash_usd=-paid_usd.quantize(MICRO))
