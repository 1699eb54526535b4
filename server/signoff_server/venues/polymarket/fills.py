"""The account's fills. A trade shows its taker at the top, and its makers in rows beneath."""

from collections.abc import Iterator, Mapping
from decimal import Decimal

from signoff_server.core.records import Fill
from signoff_server.venues.polymarket.catalogue import Catalogue
from signoff_server.venues.polymarket.rows import ClobPage, ClobTrade, FeeCurve, ns_of
from signoff_server.venues.polymarket.session import Session
from signoff_shared.clock import SECOND_NS
from signoff_shared.money import MICRO, ONE, ZERO
from signoff_shared.orders import Side


async def read_fills(
    session: Session, catalogue: Catalogue, since_ns: int, market_ref: str | None = None
) -> list[Fill]:
    after_s = since_ns // SECOND_NS - 1
    params = {"market": market_ref, "after": after_s if after_s > 0 else None}
    # Pages are offsets, so a trade that arrives meanwhile makes another appear twice.
    trades = {row.id: row for row in await session.get_all(ClobPage[ClobTrade], "/data/trades", params)}
    sides = await catalogue.sides(named for trade in trades.values() for named in trade.named)
    curves = await catalogue.fee_curves({trade.market for trade in trades.values()})
    wallet, api_key = session.signer.wallet.lower(), session.credentials.key if session.credentials else None
    fills = [
        fill
        for trade in trades.values()
        for fill in fills_in(trade, sides, curves[trade.market], wallet, api_key)
    ]
    return sorted((fill for fill in fills if fill.at_ns >= since_ns), key=lambda fill: (fill.at_ns, fill.ref))


def fills_in(
    trade: ClobTrade, sides: Mapping[str, Side], fees: FeeCurve, wallet: str, api_key: str | None
) -> Iterator[Fill]:
    """An account that trades with itself is on both sides."""
    at_ns, has_failed = ns_of(trade.match_time), trade.status == "FAILED"
    if trade.asset_id in sides and (trade.trader_side == "TAKER" or trade.maker_address == wallet):
        levels = _levels_taken(trade)
        yield Fill(
            ref=trade.id,
            order_ref=trade.taker_order_id,
            market_ref=trade.market,
            side=sides[trade.asset_id],
            action=trade.side,
            count=trade.size,
            price=_average_price(levels, trade.size),
            fee_usd=sum((fees.fee_usd(count, price) for count, price in levels), ZERO),
            is_maker=False,
            at_ns=at_ns,
            has_failed=has_failed,
        )
    for part in trade.maker_orders:
        if part.asset_id in sides and (part.maker_address == wallet or (api_key and part.owner == api_key)):
            yield Fill(
                ref=f"{trade.id}:{part.order_id}",
                order_ref=part.order_id,
                market_ref=trade.market,
                side=sides[part.asset_id],
                action=part.side,
                count=part.matched_amount,
                price=part.price,
                fee_usd=ZERO,
                is_maker=True,
                at_ns=at_ns,
                has_failed=has_failed,
            )


def _average_price(levels: list[tuple[Decimal, Decimal]], size: Decimal) -> Decimal:
    """From 1,000 shares it may need more than six decimals, for size × price to be the cash that moved."""
    exact = sum(count * price for count, price in levels) / size
    rounded = exact.quantize(MICRO)
    return rounded if rounded == exact else exact.quantize(MICRO.scaleb(min(0, 2 - size.adjusted())))


def _levels_taken(trade: ClobTrade) -> list[tuple[Decimal, Decimal]]:
    """Counts and prices. The top price is only the last level's, and a maker may trade the other token."""
    levels = [
        (part.matched_amount, part.price if part.asset_id == trade.asset_id else ONE - part.price)
        for part in trade.maker_orders
    ]
    is_whole = abs(sum(count for count, _ in levels) - trade.size) <= MICRO * len(levels)
    return levels if is_whole else [(trade.size, trade.price)]
