"""Markets, books and orders for the tables, in figures that are easy to work with by hand."""

from dataclasses import replace
from decimal import Decimal as D

from signoff_server.core.candidate import Candidate
from signoff_server.core.exposure import Commitment, Exposure
from signoff_server.core.market import Book, Fees, Level, MarginSpec, Market, PriceRange
from signoff_server.core.marks import NOTHING, price_from
from signoff_server.core.records import Position
from signoff_server.core.risk_state import RiskState
from signoff_shared.api.views import DeadmanView, Usage
from signoff_shared.clock import DAY_NS
from signoff_shared.money import NANO
from signoff_shared.orders import Terms
from signoff_shared.policy import AccountLimits, AgentPolicy, DeskLimits

NOW = 20_000 * DAY_NS


def num(text):
    return None if text is None else D(text)


def nums(*texts):
    return tuple(map(num, texts))


def ticks(low, high, tick):
    return PriceRange(*nums(low, high, tick))


# A taker pays 7% of p × (1 − p) and a maker 1.75%, rounded up to a cent.
EVENT = Market(
    "RAIN",
    "RAIN",
    "Will it rain?",
    "event",
    "trading",
    (ticks("0.01", "0.99", "0.01"),),
    Fees(D("0.07"), D("0.0175"), "variance", D("0.01")),
)
FREE = replace(EVENT, fees=Fees(D(0), D(0)))
# A contract is 2 units. A taker pays 0.1% and a maker earns 0.02%. Margin is 10% to open and 5% to keep, and
# risk is measured at no less than $10 a unit.
PERP = Market(
    "POWER",
    "POWER",
    "Power",
    "perp",
    "trading",
    (ticks("-100", "1000", "0.01"),),
    Fees(D("0.001"), D("-0.0002")),
    count_step=D("0.5"),
    min_count=D("0.5"),
    contract_size=D(2),
    margin=MarginSpec(D("0.1"), D("0.05"), risk_floor=D(10), band_rate=None),
)
RFQ = replace(PERP, is_rfq=True)
# No fee, and only one exchange's best bid and ask are known.
STOCK = Market(
    "AAPL",
    "AAPL",
    "Apple",
    "spot",
    "trading",
    (ticks("0.0001", "0.9999", "0.0001"), ticks("1", "1000000", "0.01")),
    Fees(D(0), D(0)),
    count_step=NANO,
    min_count=NANO,
    min_buy_usd=D(1),
    unit="share",
    price_feed="IEX",
    has_partial_book=True,
)
# A taker pays 0.25% and a maker 0.15%, of what they receive.
COIN = replace(
    STOCK,
    ref="BTC/USD",
    symbol="BTC/USD",
    prices=(ticks("0.000000001", "10000000", "0.000000001"),),
    fees=Fees(D("0.0025"), D("0.0015"), is_taken_from_buys=True),
    min_buy_usd=D(10),
    unit="BTC",
    has_partial_book=False,
)


def order(text, **more):
    """From "buy 100 yes 0.60"."""
    action, count, side, price = text.split()
    fields = {"instrument_id": 1, "side": side, "action": action, "count": D(count), "limit_price": D(price)}
    return Terms(**fields | more)


def levels(text):
    """From "100@0.58 50@0.57"."""
    return [Level(D(price), D(count)) for count, price in (each.split("@") for each in text.split())]


def book(text, as_of_ns=NOW, **more):
    """From "bids | asks", each best first."""
    bids, asks = (tuple(levels(side)) for side in text.split("|"))
    return Book(bids, asks, as_of_ns, **more)


def working(agent, text, reduce_only=False, **more):
    """An order that waits or rests."""
    return replace(Commitment.of(agent, order(text, reduce_only=reduce_only)), **more)


def exposure(market=FREE, *others, side="yes", cost=None, at_venue="the same", **held):
    """`held` is the ledger's count by agent. The venue shows their sum, unless `at_venue` says otherwise."""
    holdings = {(None if name == "outside" else name, side): D(count) for name, count in held.items()}
    count = sum(holdings.values()) if at_venue == "the same" else num(at_venue)
    positions = None if count is None else [Position(market.ref, side, count, num(cost))] * bool(count)
    return Exposure(market, positions, holdings, list(others))


TIGHT = book("1000@0.49 | 1000@0.51")  # its mark is 0.50
PERP_BOOK = book("1000@49.90 | 1000@50.10")  # its mark is 50


def candidate(text, held=None, quoted=TIGHT, **more):
    """With `quoted` as `None`, the venue did not answer."""
    held = held or exposure()
    pricing = quoted and price_from(quoted.quote(), None, None, held.market.kind)
    return Candidate(order(text, **more), quoted, held, pricing)


def usage(used, reserved=0):
    return Usage(used_usd=D(used), reserved_usd=D(reserved))


def risk(policy=None, account=None, desk=None, armed=False, **changes):
    """Ann's. By default she may trade $100 an order and $1,000 a day, and has done nothing."""
    never = dict.fromkeys(("expires_at_ns", "last_fired_at_ns"))
    untouched = RiskState(
        now_ns=NOW,
        agent="ann",
        account="main",
        mode="paper",
        can_trade=True,
        halt=None,
        policy=AgentPolicy(**policy or {}),
        account_limits=AccountLimits(**account or {}),
        desk_limits=DeskLimits(**desk or {}),
        deadman=DeadmanView(armed=armed, ttl_ms=0, fired_count=0, tripped=False, **never),
        **dict.fromkeys(("daily", "auto_daily", "account_daily", "live_daily"), usage(0)),
        **dict.fromkeys(("orders_today", "open_orders", "waiting", "writes_this_minute"), 0),
        writes_reset_at_ns=NOW,
        is_synced=True,
        day_pnl=NOTHING,
    )
    return replace(untouched, **changes)
