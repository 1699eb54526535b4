"""An order at the simulated broker, and the rules by which one is refused."""

from dataclasses import dataclass, field
from decimal import Decimal

from tests.venues.alpaca.listings import Listing, new_id, text
from tests.venues.alpaca.timeline import History, stamp

ENDED = ("filled", "canceled", "expired", "rejected", "replaced")


class Rejection(Exception):
    def __init__(self, status, message, code=None, **more):
        super().__init__(message)
        self.status, self.body = (
            status,
            {"code": code or status * 100_000 + 10_000, "message": message} | more,
        )


@dataclass(eq=False)
class Order:
    listing: Listing
    side: str
    type: str
    time_in_force: str
    qty: Decimal  # worked out from the price, if the order came as `notional`
    created_ns: int
    limit_price: Decimal | None = None
    stop_price: Decimal | None = None
    notional: Decimal | None = None
    extended_hours: bool = False
    client_order_id: str = field(default_factory=new_id)
    replaces: str | None = None

    def __post_init__(self):
        self.id, self.symbol, self.status = new_id(), self.listing.symbol, "pending_new"
        self.filled_qty = self.filled_usd = Decimal(0)
        self.replaced_by = self.expires_ns = None
        self.is_routed, self.history = False, History()

    @property
    def leaves_qty(self):
        return self.qty - self.filled_qty

    @property
    def is_open(self):
        return self.status not in ENDED

    @property
    def held_usd(self):
        """What it holds back of buying power."""
        price = self.limit_price or self.listing.ask
        return self.leaves_qty * price * self.listing.multiplier if self.side == "buy" else 0

    def become(self, status, now_ns):
        self.status = status
        ends = ("filled", "expired", "canceled", "replaced")
        self.body = {f"{end}_at": stamp(now_ns) if status == end else None for end in ends} | {
            "id": self.id,
            "client_order_id": self.client_order_id,
            "created_at": stamp(self.created_ns),
            "submitted_at": stamp(self.created_ns),
            "updated_at": stamp(now_ns),
            "failed_at": stamp(now_ns) if status == "rejected" else None,
            "replaced_by": self.replaced_by,
            "replaces": self.replaces,
            "asset_id": self.listing.id,
            "symbol": self.symbol,
            "asset_class": self.listing.asset_class,
            "notional": text(self.notional),
            "qty": None if self.notional else text(self.qty),
            "filled_qty": text(self.filled_qty),
            "filled_avg_price": text(self.filled_usd / self.filled_qty) if self.filled_qty else None,
            "order_class": "",
            "order_type": self.type,
            "type": self.type,
            "side": self.side,
            "time_in_force": self.time_in_force,
            "limit_price": text(self.limit_price),
            "stop_price": text(self.stop_price),
            "status": status,
            "extended_hours": self.extended_hours,
            "legs": None,
            "expires_at": stamp(self.expires_ns),
        }
        self.history.add(now_ns, self.body)


def check_terms(order):
    """What is refused whatever the account holds."""
    listing, price, tif = order.listing, order.limit_price, order.time_in_force
    if not listing.is_tradable:
        raise Rejection(422, f'asset "{listing.symbol}" is not tradable')
    if order.qty <= 0 or order.qty != round(order.qty, 9):
        raise Rejection(422, "qty must be > 0, with at most 9 decimal places", 40010001)
    if (price is not None) != (order.type in ("limit", "stop_limit")) or (price is not None and price <= 0):
        raise Rejection(422, "limit orders, and no others, require a limit price > 0", 40010001)
    if order.extended_hours and (order.type != "limit" or tif not in ("day", "gtc")):
        raise Rejection(422, "extended hours order must be DAY or GTC limit orders")
    places = 9 if listing.is_coin else 2 if price and price >= 1 else 4
    if price and price != round(price, places):
        message = "sub-penny increment does not fulfill minimum pricing criteria"
        raise Rejection(422, f"invalid limit_price {price}. {message}")
    if listing.is_coin:
        if tif not in ("gtc", "ioc"):
            raise Rejection(422, "invalid crypto time_in_force")
        if order.side == "buy" and order.held_usd < 10:
            raise Rejection(403, "cost basis must be >= minimal amount of order 10")
        if order.qty < listing.min_order_size:
            raise Rejection(403, f"order qty must be >= minimal qty of order {text(listing.min_order_size)}")
    elif order.qty % 1:
        if not listing.is_fractionable:
            raise Rejection(403, f'asset "{listing.symbol}" is not fractionable')
        if tif != "day":
            raise Rejection(422, "fractional orders must be DAY orders")
        if order.side == "buy" and order.held_usd < 1:
            raise Rejection(403, "cost basis must be >= minimal amount of order 1")


def check_wash_trade(order, open_orders):
    for other in open_orders:
        if other.listing is order.listing and other.side != order.side:
            buy, sell = (order, other) if order.side == "buy" else (other, order)
            if not (buy.limit_price and sell.limit_price) or buy.limit_price >= sell.limit_price:
                message = "potential wash trade detected. use complex orders"
                raise Rejection(403, message, existing_order_id=other.id)
