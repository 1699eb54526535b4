"""The stand-in's markets, in the shapes of Kalshi's OpenAPI file. They are all made up."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from signoff_shared.clock import DAY_NS

FED = "KXFED-27MAR-CUT"  # shard 0, cents: bid 0.61, ask 0.63
HOLD = "KXFED-27MAR-HOLD"  # shard 0, cents: bid 0.49, ask 0.50
BTC = "KXBTC-27MAR-T99999.99"  # shard 2, tenths of a cent at either end: bid 0.045, ask 0.047
TENNIS = "KXTENNIS-27MAR-ANA"  # shard 3, where the account has no cash; whole contracts only
CLOSED = "KXFED-27JAN-CUT"

CENTS = (("0.0000", "1.0000", "0.0100"),)
TAPERED = (("0.0000", "0.1000", "0.0010"), ("0.1000", "0.9000", "0.0100"), ("0.9000", "1.0000", "0.0010"))


def stamp(at_ns):
    at = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=at_ns // 1000)
    return at.isoformat().replace("+00:00", "Z")


@dataclass
class Listing:
    ticker: str
    event_title: str
    outcome: str
    bid: str | None = "0.49"
    ask: str | None = "0.50"
    shard: int = 0
    ranges: tuple = CENTS
    status: str = "active"
    is_whole: bool = False
    is_historical: bool = False
    fee_type: str = "quadratic"
    fee_multiplier: float = 1
    event_fields: dict = field(default_factory=dict)
    market_fields: dict = field(default_factory=dict)
    trades: list = field(default_factory=list)  # time, price, count and the taker's side, oldest first

    @property
    def event(self):
        return self.ticker.rpartition("-")[0]

    @property
    def series(self):
        return self.ticker.partition("-")[0]

    def house(self, side):
        """Others' orders, best first. They come back as soon as they are taken. The first is a fraction."""
        best, step = (self.bid, -1) if side == "bid" else (self.ask, 1)
        tick = Decimal(self.ranges[0][2])
        counts = ("3.25", "500", "1000")
        levels = [(Decimal(best) + step * away * tick, Decimal(n)) for away, n in enumerate(counts) if best]
        return [(price, count) for price, count in levels if 0 < price < 1]

    def takes(self, price):
        bands = [map(Decimal, band) for band in self.ranges]
        return 0 < price < 1 and any(
            low <= price <= high and not (price - low) % step for low, high, step in bands
        )

    def as_market(self, start_ns):
        opened, closes = stamp(start_ns - 400 * DAY_NS), stamp(start_ns + 30 * DAY_NS)
        prices = ["previous_yes_bid", "previous_yes_ask", "previous_price", "yes_bid"]
        counts = ["yes_bid_size", "yes_ask_size", "volume", "volume_24h", "open_interest"]
        bid, ask = Decimal(self.bid or 0), Decimal(self.ask or 1)
        return {
            "ticker": self.ticker,
            "event_ticker": self.event,
            "market_type": "binary",
            "yes_sub_title": self.outcome,
            "no_sub_title": self.outcome,
            **dict.fromkeys(["created_time", "updated_time", "open_time"], opened),
            **dict.fromkeys(["close_time", "latest_expiration_time"], closes),
            **{f"{name}_dollars": f"{bid:.4f}" for name in prices},
            **{f"{name}_fp": "3.25" for name in counts},
            "last_price_dollars": f"{self.trades[-1][1] if self.trades else 0:.4f}",
            "yes_ask_dollars": f"{ask:.4f}",
            "no_bid_dollars": f"{1 - ask:.4f}",
            "no_ask_dollars": f"{1 - bid:.4f}",
            "notional_value_dollars": "1.0000",
            "settlement_timer_seconds": 60,
            "status": self.status,
            "result": "",
            "can_close_early": True,
            "expiration_value": "",
            "rules_primary": f"Simulated. It resolves to Yes on: {self.outcome}.",
            "rules_secondary": "",
            "price_level_structure": "linear_cent" if self.ranges == CENTS else "tapered_deci_cent",
            "price_ranges": [dict(zip(("start", "end", "step"), band, strict=True)) for band in self.ranges],
            "exchange_index": self.shard,
        } | self.market_fields

    def as_event(self):
        return {
            "event_ticker": self.event,
            "series_ticker": self.series,
            "title": self.event_title,
            "sub_title": "",
            "collateral_return_type": "",
            "mutually_exclusive": False,
            "available_on_brokers": False,
            "settlement_sources": [],
        } | self.event_fields

    def as_series(self):
        return {
            "ticker": self.series,
            **dict.fromkeys(["frequency", "title", "category", "contract_url", "contract_terms_url"], ""),
            **{name: [] for name in ("tags", "settlement_sources", "additional_prohibitions")},
            "fee_type": self.fee_type,
            "fee_multiplier": self.fee_multiplier,
        }


def usual_listings():
    makers_pay = {"fee_type": "quadratic_with_maker_fees", "fee_multiplier": 0.5}
    return [
        Listing(FED, "Fed decision in March?", "Cut", "0.61", "0.63"),
        Listing(HOLD, "Fed decision in March?", "Hold"),
        Listing(CLOSED, "Fed decision in January?", "Cut", status="closed"),
        Listing(BTC, "Bitcoin price on 1 March?", "$100,000 or above", "0.045", "0.047", 2, TAPERED),
        Listing(TENNIS, "Who wins the final?", "Ana", shard=3, is_whole=True, **makers_pay),
    ]
