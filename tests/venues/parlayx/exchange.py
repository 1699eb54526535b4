"""One exchange behind the stand-in: orders, fills, positions and cash, as the SDK describes them."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import ROUND_DOWN, Decimal
from uuid import uuid4

from tests.venues.parlayx.listings import DOGE, DOGE_NO, LADDER, UNDER, UNDER_STRIKE

MICRO = Decimal("0.000001")
BID, ASK = Decimal("0.60"), Decimal("0.625")  # of every first outcome
SECOND_OUTCOMES = (UNDER, UNDER_STRIKE, DOGE_NO)
ID_FIELDS = {"polymarket": "tokenId", "kalshi": "ticker", "prophetx": "strikeId", "limitless": "tokenId"}


class Declined(Exception):
    def __init__(self, status, code, message="Declined."):
        self.status, self.body = status, {"error": {"code": code, "message": message}}


def iso(at_ns):
    return datetime.fromtimestamp(at_ns / 1e9, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def text(amount):
    return None if amount is None else f"{amount.normalize():f}"


@dataclass
class Order:
    body: dict
    token: str
    is_buy: bool
    price: Decimal
    shares: Decimal | None  # None: it is sized in dollars
    dollars: Decimal | None
    tif: str
    created_at_ns: int
    id: str = field(default_factory=lambda: str(uuid4()))
    status: str = "SUBMITTED"
    error: str | None = None
    fills: list = field(default_factory=list)

    @property
    def filled(self):
        return sum((fill["shares"] for fill in self.fills), Decimal(0))

    @property
    def paid(self):
        return sum((fill["shares"] * fill["price"] for fill in self.fills), Decimal(0))

    def left(self, price):
        if self.shares is not None:
            return self.shares - self.filled
        return ((self.dollars - self.paid) / price).quantize(MICRO, ROUND_DOWN)


class Exchange:
    def __init__(self, name, clock):
        self.name, self.clock, self.id_field = name, clock, ID_FIELDS[name]
        self.orders, self.cash, self.held = {}, Decimal(1000), defaultdict(Decimal)
        self.costs, self.marks, self.redeemable = {}, {}, set()
        self.fill_lag_ns = 0
        self.share_fee_rate = Decimal(0)  # of a Limitless buy
        self.winners, self.oddities = (
            set(),
            defaultdict(dict),
        )  # the second by token, order or fill: changed fields

    def submit(self, body):
        policy = body.get("timeInForce", {})
        price = next(
            Decimal(part[name])
            for name in ("price", "maxFillPrice", "minFillPrice")
            for part in (body, policy)
            if name in part
        )
        is_buy = body.get("side", "BUY") in ("BUY", "BID")
        size = Decimal(
            str(next(body[name] for name in ("size", "count", "amount", "quantity") if name in body))
        )
        in_dollars = self.name == "prophetx" or (
            body.get("type") == "MARKET" and is_buy and policy.get("amountUnit") != "shares"
        )
        if self.name == "prophetx":
            price = max(rung for rung in LADDER if rung <= price)
        sizes = (None, size) if in_dollars else (size, None)
        order = Order(
            body, body[self.id_field], is_buy, price, *sizes, policy.get("type", "GTC"), self.clock()
        )
        if is_buy and order.left(price) * price > self.cash:
            raise Declined(400, "INSUFFICIENT_BALANCE", "Not enough collateral")
        self.orders[order.id] = order
        if self.name != "prophetx":  # which acknowledges an order before it matches it
            self.match(order)
        return order

    def match(self, order):
        bid, ask = (1 - ASK, 1 - BID) if order.token in SECOND_OUTCOMES else (BID, ASK)
        crosses = order.price >= ask if order.is_buy else order.price <= bid
        if crosses and (order.body.get("postOnly") or order.body.get("timeInForce", {}).get("postOnly")):
            order.status, order.error = "REJECTED", "post-only order crosses the book"
        elif crosses:
            self.fill(order, price=ask if order.is_buy else bid)
        else:
            order.status = "OPEN" if order.tif in ("GTC", "GTD") else "CANCELLED"

    def catch_up(self):
        for order in self.orders.values():
            if order.status == "SUBMITTED":
                self.match(order)

    def fill(self, order, shares=None, price=None):
        price = price or order.price
        is_whole, shares = shares is None, order.left(price) if shares is None else Decimal(shares)
        fee = Decimal(0) if self.name == "prophetx" else Decimal("0.02")
        withheld = 0
        if self.name == "limitless" and order.is_buy:
            withheld = shares * self.share_fee_rate
            fee = withheld * price
        order.fills.append(
            {"id": str(uuid4()), "shares": shares, "price": price, "fee": fee, "at_ns": self.clock()}
        )
        order.status = "FILLED" if is_whole else "OPEN"
        signed = shares - withheld if order.is_buy else -shares
        # On Kalshi each short YES is a NO, for which a dollar is put up.
        shorts = [max(-held, 0) for held in (self.held[order.token], self.held[order.token] + signed)]
        self.cash -= signed * price + fee + shorts[1] - shorts[0]
        self.held[order.token] += signed
        self.costs[order.token] = price

    def cancel(self, order):
        if order.status == "OPEN":
            order.status = "CANCELLED"
        elif order.status == "SUBMITTED" or self.name != "prophetx":
            raise Declined(409, "ORDER_NOT_CANCELLABLE")

    def resolve(self, winner):
        self.redeemable |= set(self.held)
        self.winners.add(winner)

    def redeem(self):
        self.cash += sum(self.held[token] for token in self.winners)
        self.held.clear()

    def view(self, order):
        return self._view(order) | self.oddities[order.id]

    def _view(self, order):
        has_ended, rests = order.status in ("FILLED", "CANCELLED", "REJECTED"), order.tif in ("GTC", "GTD")
        is_told = bool(order.fills) if self.name != "limitless" else has_ended
        filled = text(order.filled) if is_told else None
        fees = sum(fill["fee"] for fill in order.fills) if is_told and order.fills else None
        view = {
            "orderId": order.id,
            self.id_field: order.token,
            "status": order.status,
            "venueOrderId": None if order.status == "SUBMITTED" else order.id.replace("-", ""),
            "createdAt": iso(order.created_at_ns),
            "updatedAt": iso(order.created_at_ns),
            "postOnly": bool(order.body.get("postOnly")),
        }
        if self.name == "prophetx":
            staked = float(order.paid.quantize(Decimal("0.01"))) if order.fills else None
            stake = {
                "price": f"{order.price:.6f}",
                "quantity": float(order.dollars),
                "filledQuantity": staked,
            }
            return view | stake | {"timeInForce": order.body.get("timeInForce")}
        view |= {
            "side": order.body["side"],
            "type": order.body.get("type", "LIMIT"),
            "averagePrice": text(order.paid / order.filled) if fees else None,
            "feesUsd": text(fees),
            "closedAt": iso(self.clock()) if has_ended else None,
        }
        if self.name == "kalshi":
            return view | {
                "count": text(order.shares),
                "price": text(order.price),
                "filledCount": filled,
                "feesCents": fees and int(fees * 100),
                "clientOrderId": order.body.get("clientOrderId", order.id),
            }
        is_sized = rests or (order.is_buy and order.shares is not None)
        return view | {
            "size": text(order.shares) if is_sized else None,
            "price": text(order.price) if rests else None,
            "amount": None if is_sized else order.body["amount"],
            "filledShares": filled,
            "error": order.error and {"code": "VENUE_REJECTED", "message": order.error},
            "cancellationReason": None,
        }

    def acknowledgement(self, order):
        unreported = ("filledShares", "filledAmountUsd", "averagePrice", "filledCount", "remainingCount")
        return self.view(order) | dict.fromkeys(unreported)

    def fills(self, order):
        return [
            {
                "fillId": fill["id"],
                "orderId": order.id,
                "venueFillId": fill["id"][:8],
                "count" if self.name == "kalshi" else "shares": text(fill["shares"]),
                "price": text(fill["price"]),
                "stakeUsd": f"{fill['shares'] * fill['price']:.2f}",
                "feeUsd": text(fill["fee"]),
                "feeCents": int(fill["fee"] * 100),
                "occurredAt": iso(fill["at_ns"]),
                "clientOrderId": order.body.get("clientOrderId", order.id),
            }
            | self.oddities[fill["id"]]
            for fill in order.fills
            if self.clock() >= fill["at_ns"] + self.fill_lag_ns
        ]

    def positions(self):
        return [
            {
                self.id_field: token,
                "marketSlug": DOGE,
                "contracts" if self.name == "kalshi" else "size": text(size),
                "averagePrice": text(self.costs.get(token, BID)),
                "mark": self.marks.get(token),
                "valueUsd": None,
                "unrealizedPnlUsd": None,
                "redeemable": token in self.redeemable,
            }
            | self.oddities[token]
            for token, size in self.held.items()
            if size
        ]

    def balance(self):
        resting = [order for order in self.orders.values() if order.status == "OPEN" and order.is_buy]
        held = (
            sum(order.left(order.price) * order.price for order in resting) if self.name != "limitless" else 0
        )
        claimable = sum(self.held[token] for token in self.winners) if self.name == "polymarket" else 0
        return {
            "available": float(self.cash - held),
            "total": float(self.cash + claimable),
            "unconverted": 0,
            "claimable": float(claimable),
        }
