"""What is listed: each series, its calendar, and the contract terms of its markets."""

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

from signoff_server.core.market import Fees, Hours, MarginSpec, Market, PriceRange
from signoff_shared.clock import DAY_NS, HOUR_NS, day_start_ns, utc
from signoff_shared.money import CENT, ONE, ZERO
from signoff_shared.orders import MarketKind

PIP = Decimal("0.0001")
EVENT_PRICES = PriceRange(PIP, 1 - PIP, PIP)
POWER_PRICES = PriceRange(Decimal(-250), Decimal(5000), CENT)
ASSET_PRICES = PriceRange(CENT, Decimal(100_000), CENT)
EVENT_FEES = Fees(taker_rate=Decimal("0.01"), maker_rate=Decimal("-0.001"))
MARGINED_FEES = Fees(taker_rate=Decimal("0.0005"), maker_rate=Decimal("-0.0001"))
STOCK_FEES = Fees(taker_rate=ZERO, maker_rate=ZERO)
COIN_FEES = Fees(taker_rate=Decimal("0.0025"), maker_rate=Decimal("0.0015"), is_taken_from_buys=True)
MAINTENANCE_RATE = Decimal("0.1")
UNFUNDED_MARGIN = MarginSpec(
    initial_rate=Decimal("0.2"),
    maintenance_rate=MAINTENANCE_RATE,
    risk_floor=Decimal(10),
    band_rate=Decimal("0.5"),
)
FUNDING_CAP_RATE = Decimal("0.0075")
FUNDING_CAP_USD = Decimal("0.50")
PERP_MARGIN = replace(UNFUNDED_MARGIN, funding_cap_rate=FUNDING_CAP_RATE, funding_cap_usd=FUNDING_CAP_USD)
CLOSING_HOUR_NS = 22 * HOUR_NS


@dataclass(frozen=True)
class Hub:
    """An ERCOT settlement point."""

    point: str
    name: str
    usual_cents: int
    glut_above: int  # how strong the wind must be, out of 1,000, to drag its price down


@dataclass(frozen=True)
class Series:
    """One market that never ends, or a run of numbered markets, each listed as the one before it ends."""

    stem: str
    kind: MarketKind
    title: str
    usual_cents: int
    life_days: int = 0
    hub: Hub | None = None
    unit: str = "contract"
    count_step: Decimal = ONE
    is_rfq: bool = False
    keeps_hours: bool = False  # New York's

    @property
    def is_coin(self) -> bool:
        return self.kind == "spot" and self.unit != "share"

    @property
    def prices(self) -> PriceRange:
        if self.kind == "event":
            return EVENT_PRICES
        return POWER_PRICES if self.hub else ASSET_PRICES

    def symbol(self, number: int) -> str:
        return f"{self.stem}-{number}" if self.life_days else self.stem

    def closes_at_ns(self, number: int, born_at_ns: int) -> int | None:
        if not self.life_days:
            return None
        return day_start_ns(born_at_ns) + number * self.life_days * DAY_NS + CLOSING_HOUR_NS


NORTH = Hub("HB_NORTH", "North", 4125, glut_above=650)
HOUSTON = Hub("HB_HOUSTON", "Houston", 4450, glut_above=700)
SOUTH = Hub("HB_SOUTH", "South", 3875, glut_above=650)
WEST = Hub("HB_WEST", "West", 3500, glut_above=450)


def _perp(hub: Hub) -> Series:
    return Series(
        f"{hub.name.upper()}-PERP", "perp", f"ERCOT {hub.name} Hub perpetual", hub.usual_cents, 0, hub
    )


def _future(hub: Hub, life_days: int) -> Series:
    title = f"ERCOT {hub.name} Hub future, {{day}}"
    return Series(f"{hub.name.upper()}-FUT", "future", title, hub.usual_cents + 75, life_days, hub)


def _stock(symbol: str, title: str, usual_cents: int, count_step: str) -> Series:
    return Series(symbol, "spot", title, usual_cents, unit="share", count_step=Decimal(count_step))


# New ones go last, so that the others keep their ids. A stock's symbol is longer than any real ticker.
_SERIES = (
    Series("FED-CUT", "event", "Will the Fed cut rates by {day}?", 62, 42),
    Series("RAIN-NYC", "event", "Will it rain in New York on {day}?", 31, 3),
    Series("CPI-HOT", "event", "Will US inflation be above 3% on {day}?", 45, 28),
    Series("BTC-UP", "event", "Will Bitcoin end the week to {day} higher?", 50, 7),
    Series("JOBS-BEAT", "event", "Will US payrolls beat the forecast on {day}?", 55, 28),
    Series("SPX-HIGH", "event", "Will the S&P 500 set a record by {day}?", 38, 14),
    Series("OIL-80", "event", "Will WTI crude close above $80 on {day}?", 24, 14),
    Series("WIND-TX", "event", "Will wind supply a quarter of Texas power on {day}?", 70, 5),
    Series("LAUNCH", "event", "Will the next crewed launch lift off by {day}?", 78, 21),
    *(_perp(hub) for hub in (NORTH, HOUSTON, SOUTH, WEST)),
    _future(NORTH, 7),
    _future(HOUSTON, 14),
    _future(WEST, 28),
    Series("SOL-PERP", "perp", "Solana perpetual", 15_000, unit="SOL", count_step=Decimal("0.001")),
    Series(
        "GOLD-RFQ", "perp", "Gold perpetual, by request for quote", 240_000,
        unit="oz", count_step=Decimal("0.0001"), is_rfq=True,
    ),
    _stock("WIDGET", "Make-Believe Widgets stock", 18_740, "0.000001"),
    _stock("GADGET.B", "Imaginary Gadgets class B stock", 4_215, "1"),
    _stock("BASKET", "Pretend Whole Market ETF", 51_230, "0.000001"),
    replace(_stock("TEAPOT", "Fictional Teapots stock", 6_480, "0.000001"), keeps_hours=True),
    Series("MOCK/USD", "spot", "Mock coin", 7_352_026, unit="MOCK", count_step=Decimal("0.000000001")),
)  # fmt: skip
SERIES = {series.stem: series for series in _SERIES}


@lru_cache(maxsize=256)
def market_of(
    stem: str, number: int, born_at_ns: int, settled_price: Decimal | None, hours: tuple[Hours, ...] | None
) -> Market:
    series = SERIES[stem]
    closes_at_ns = series.closes_at_ns(number, born_at_ns)
    day = "" if closes_at_ns is None else "{0.day} {0:%b %Y}".format(utc(closes_at_ns))
    market = Market(
        ref=series.symbol(number),
        symbol=series.symbol(number),
        title=f"{series.title.format(day=day)} (simulated)",
        kind=series.kind,
        state="trading" if settled_price is None else "settled",
        settled_price=settled_price,
        prices=(series.prices,),
        fees=EVENT_FEES,
        closes_at_ns=closes_at_ns,
        simulated=True,
        unit=series.unit,
        count_step=series.count_step,
        min_count=series.count_step,
        is_rfq=series.is_rfq,
    )
    if series.kind == "event":
        criterion = (
            f"Simulated: the real world does not decide it. At 22:00 UTC on {day} a seeded draw "
            "resolves it, with the last mark as the chance of YES."
        )
        return replace(market, criterion=criterion)
    if series.kind == "spot":
        market = replace(market, min_buy_usd=ONE, price_feed="the simulator")
        if series.is_coin:
            return replace(market, fees=COIN_FEES, tifs=("gtc", "day", "ioc", "fok"))
        market = replace(market, fees=STOCK_FEES, tifs=("day", "gtc", "ioc", "fok"))
        return replace(market, hours=hours, fraction_tifs=("day",)) if hours else market
    if series.hub is None:
        return replace(market, fees=MARGINED_FEES, margin=UNFUNDED_MARGIN)
    market = replace(market, fees=MARGINED_FEES, unit="MWh", price_feed=series.hub.point)
    if series.kind == "perp":
        return replace(market, margin=PERP_MARGIN)
    settling = f"Simulated: at 22:00 UTC on {day} it settles in cash, at its last mark."
    return replace(market, margin=UNFUNDED_MARGIN, rule_notes=(settling,))
