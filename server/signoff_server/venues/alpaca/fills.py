"""The account's fills, each with an estimate of its fee."""

from dataclasses import replace

from signoff_server.core.lots import coin_fee_usd
from signoff_server.core.payoff import Spot
from signoff_server.core.records import FeeEstimate, Fill
from signoff_server.venues.alpaca.activities import Activities
from signoff_server.venues.alpaca.assets import Assets
from signoff_server.venues.alpaca.chains import Chains
from signoff_server.venues.alpaca.fees import coin_fee, with_rounding
from signoff_server.venues.alpaca.portfolio import Portfolio, contract_size
from signoff_server.venues.alpaca.prices import Prices
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.errors import or_none
from signoff_shared.money import CENT, MICRO, NANO, ZERO
from signoff_shared.orders import Action

_WAITS_FOR_ORDER_NS = 30 * SECOND_NS  # less than the desk reads back
_LAST_PLACE = FeeEstimate(ZERO, ZERO, -NANO, NANO)  # a coin that pays for another is rounded one way or other


class Fills:
    def __init__(
        self,
        activities: Activities,
        assets: Assets,
        chains: Chains,
        portfolio: Portfolio,
        prices: Prices,
        clock: Clock,
    ) -> None:
        self._activities, self._assets, self._chains = activities, assets, chains
        self._portfolio, self._prices, self._clock = portfolio, prices, clock
        self._priced: dict[str, list[Fill]] = {}  # by the row's id: those of the last read

    async def fills(self, since_ns: int) -> list[Fill]:
        rows = await self._activities.fills(since_ns)
        order_refs = await self._chains.first_ids(row.order_id for row in rows)
        # Until its order shows, nobody knows whether that took the place of an agent's.
        ripe_ns = self._clock() - _WAITS_FOR_ORDER_NS
        rows = [row for row in rows if row.order_id in order_refs or row.at_ns < ripe_ns]
        priced = {row.id: self._priced.get(row.id) for row in rows}
        new = [(row, await self._assets.ref_of(row.symbol)) for row in rows if priced[row.id] is None]
        tier = await self._tier() if any("/" in market_ref for _, market_ref in new) else None
        for row, market_ref in new:
            action: Action = "buy" if row.side == "buy" else "sell"
            fill = Fill(row.id, None, market_ref, "yes", action, row.qty, row.price, ZERO, False, row.at_ns)
            if "/" in market_ref and not market_ref.endswith("/USD"):
                priced[row.id] = await self._in_dollars(fill, tier)
            else:
                order_ref = order_refs.get(row.order_id, row.order_id)
                priced[row.id] = [_with_fees(replace(fill, order_ref=order_ref), tier)]
        self._priced = {row_id: fills or [] for row_id, fills in priced.items()}
        return [fill for row in rows for fill in self._priced[row.id]]

    async def _tier(self) -> int | None:
        account = await or_none(self._portfolio.account()) or self._portfolio.last_account
        return account.crypto_tier if account else None

    async def _in_dollars(self, fill: Fill, tier: int | None) -> list[Fill]:
        """One coin for another, as a sale and a buy that move no cash, at today's price of the second."""
        base_ref, quote_ref = (f"{coin}/USD" for coin in fill.market_ref.split("/"))
        quote = (await self._prices.quotes([quote_ref])).get(quote_ref)
        if not quote or not (quote_usd := quote.mark_for(Spot()) or quote.last_price):
            return []  # so both positions show as differences
        base = replace(fill, market_ref=base_ref, price=(fill.price * quote_usd).quantize(NANO))
        paying = replace(
            fill,
            ref=f"{fill.ref}:quote",
            market_ref=quote_ref,
            action="sell" if fill.action == "buy" else "buy",
            count=(fill.count * fill.price).quantize(NANO),
            price=quote_usd,
        )
        sale, buy = (paying, base) if fill.action == "buy" else (base, paying)
        buy = _with_coin_fee(buy, tier)
        left_usd = (sale.count * sale.price).quantize(MICRO) - (buy.count * buy.price).quantize(MICRO)
        sale = replace(sale, fee_usd=left_usd, coin_estimate=_LAST_PLACE if sale is paying else None)
        return [each for each in (sale, buy) if each.count]


def _with_fees(fill: Fill, tier: int | None) -> Fill:
    """A coin's fee is taken from what the trade brings in. A stock's regulatory fees come as payments."""
    value_usd, is_coin = fill.count * fill.price * contract_size(fill.market_ref), "/" in fill.market_ref
    if fill.action == "buy":
        fill, in_dollars = _with_coin_fee(fill, tier) if is_coin else fill, with_rounding(None, -value_usd)
    else:
        in_dollars = with_rounding(coin_fee(value_usd, CENT, tier) if is_coin else None, value_usd)
    fee_usd = fill.fee_usd + (in_dollars.as_taker if in_dollars else ZERO)
    return replace(fill, fee_usd=fee_usd, usd_estimate=in_dollars)


def _with_coin_fee(buy: Fill, tier: int | None) -> Fill:
    fee = coin_fee(buy.count, NANO, tier)
    fee_usd = coin_fee_usd(fee.as_taker, buy.price)
    return replace(buy, fee_count=fee.as_taker, fee_usd=fee_usd, coin_estimate=fee)
