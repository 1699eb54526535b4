"""An asset as a market. One that Signoff does not trade is a market too, since the account may hold it."""

from dataclasses import replace
from decimal import Decimal

from signoff_server.core.market import Fees, Market, PriceRange
from signoff_server.core.records import UNDERLYING
from signoff_server.venues.alpaca.assets import OPTION_SYMBOL, Assets
from signoff_server.venues.alpaca.hours import Calendar
from signoff_server.venues.alpaca.replies import COIN, OPTION, STOCK, Asset
from signoff_server.venues.alpaca.settings import Feed
from signoff_shared.money import CENT, NANO, ONE, ZERO, usd_price

SHARES_PER_OPTION = Decimal(100)
# The lowest tier's rates, which are the highest. A stock's regulatory fees come later, as payments.
COIN_FEES = Fees(Decimal("0.0025"), Decimal("0.0015"), rounds_up_to_usd=CENT, is_taken_from_buys=True)
_NO_FEES = Fees(ZERO, ZERO)
_MIN_COIN_BUY_USD, _MIN_FRACTION_BUY_USD = Decimal(10), ONE
_HIGHEST_PRICE = Decimal(10_000_000)  # Alpaca names none
_STOCK_PRICES = (
    PriceRange(Decimal("0.0001"), Decimal("0.9999"), Decimal("0.0001")),
    PriceRange(ONE, _HIGHEST_PRICE, CENT),
)
FEED_NAMES: dict[Feed, str] = {
    "iex": "IEX (one exchange, not the national best bid and offer)",
    "sip": "SIP (all US exchanges: the national best bid and offer)",
}


def why_untradable(asset: Asset) -> str | None:
    symbol = asset.symbol
    if asset.asset_class == OPTION:
        return f"{symbol} is an option, and Signoff does not trade options. Trade it at Alpaca."
    if asset.asset_class not in (STOCK, COIN):
        return f"{symbol} is not a US stock, an ETF or a spot coin, and Signoff trades only those at Alpaca."
    if asset.asset_class == COIN and not symbol.endswith("/USD"):
        return f"{symbol} is not quoted in dollars. Signoff trades only pairs that are, such as BTC/USD."
    if asset.status != "active":
        return f"{symbol} is delisted or inactive at Alpaca, which takes no orders in it."
    return None if asset.tradable else f"Alpaca lists {symbol} as not tradable."


class Catalogue:
    def __init__(self, assets: Assets, calendar: Calendar, feed: Feed) -> None:
        self._assets, self._calendar, self._feed = assets, calendar, feed

    async def market(self, symbol: str) -> Market:
        return await self.translate(await self._assets.get(symbol))

    async def translate(self, asset: Asset) -> Market:
        title = " ".join((asset.name or "").split()) or asset.symbol
        market = Market(asset.symbol, asset.symbol, title, "spot", "trading", _STOCK_PRICES, _NO_FEES)
        if asset.asset_class == COIN:
            market = _as_coin(market, asset)
        elif asset.asset_class == OPTION:
            market = _as_option(market)
        else:
            market = _as_stock(market, asset)
        if why := why_untradable(asset):
            return replace(market, state="closed", why_no_order=why, why_no_close=why)
        if asset.asset_class == COIN:
            return market
        return replace(market, hours=await self._calendar.days(), price_feed=FEED_NAMES[self._feed])


def _as_stock(market: Market, asset: Asset) -> Market:
    step = NANO if asset.fractionable else ONE
    return replace(
        market,
        unit="share",
        has_partial_book=True,
        count_step=step,
        min_count=step,
        min_buy_usd=_MIN_FRACTION_BUY_USD if asset.fractionable else ZERO,
        tifs=("day", "gtc", "ioc", "fok"),
        fraction_tifs=("day", "ioc"),
        categories=("stocks",),
    )


def _as_coin(market: Market, asset: Asset) -> Market:
    """`min_order_size` is left out: a buy's $10 is more, and a sale of the last of a coin must be tried."""
    step, tick = asset.min_trade_increment or NANO, asset.price_increment or NANO
    return replace(
        market,
        unit=asset.symbol.partition("/")[0],
        prices=(PriceRange(tick, _HIGHEST_PRICE // tick * tick, tick),),
        fees=COIN_FEES,
        count_step=step,
        min_count=step,
        min_buy_usd=_MIN_COIN_BUY_USD,
        tifs=("gtc", "ioc"),
        price_feed="Alpaca's own crypto exchange",
        categories=("crypto",),
    )


def _as_option(market: Market) -> Market:
    """Its title is such as "AAPL $150.00 call, expiring 2027-01-15"."""
    if not (parts := OPTION_SYMBOL.fullmatch(market.ref)):
        return market
    root, year, month, day, right, strike = parts.groups()
    kind = "call" if right == "C" else "put"
    return replace(
        market,
        title=f"{root} {usd_price(Decimal(strike) / 1000)} {kind}, expiring 20{year}-{month}-{day}",
        contract_size=SHARES_PER_OPTION,
        aliases={UNDERLYING: root.rstrip("0123456789")},  # an adjusted contract's root ends in a digit
    )
