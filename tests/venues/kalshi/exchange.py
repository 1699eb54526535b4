"""The stand-in's matching engine: one member against a house that never moves its prices."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Decimal
from uuid import uuid4

from signoff_shared.clock import HOUR_NS, SECOND_NS
from tests.venues.kalshi.listings import stamp, usual_listings

ZERO = Decimal(0)


class Rejection(Exception):
    def __init__(self, status, code, details=None):
        error = {"code": code, "message": code.replace("_", " ")} | ({"details": details} if details else {})
        self.status, self.body = status, {"error": error}


@dataclass
class Order:
    body: dict  # as it was sent
    at_ns: int
    count: Decimal
    remaining: Decimal
    filled: Decimal = ZERO
    status: str = "resting"
    id: str = field(default_factory=lambda: str(uuid4()))
    history: list = field(default_factory=list)  # when it changed, and how it then read

    def __post_init__(self):
        self.ticker, self.side, self.price = (
            self.body["ticker"],
            self.body["side"],
            Decimal(self.body["price"]),
        )
        self.sign, self.subaccount = 1 if self.side == "bid" else -1, self.body.get("subaccount", 0)

    def direction(self, price):
        return {
            "order_id": self.id,
            "ticker": self.ticker,
            "book_side": self.side,
            "outcome_side": "yes" if self.side == "bid" else "no",
            "side": "yes",
            "action": "buy" if self.side == "bid" else "sell",
            "yes_price_dollars": f"{price:.4f}",
            "no_price_dollars": f"{1 - price:.4f}",
            "subaccount_number": self.subaccount,
        }

    def record(self, at_ns):
        costs = [f"{who}_{what}_dollars" for who in ("taker", "maker") for what in ("fill_cost", "fees")]
        reading = self.direction(self.price) | {
            "user_id": "member",
            "client_order_id": self.body.get("client_order_id", ""),
            "type": "limit",
            "status": self.status,
            "initial_count_fp": f"{self.count:.2f}",
            "fill_count_fp": f"{self.filled:.2f}",
            "remaining_count_fp": f"{self.remaining:.2f}",
            "created_time": stamp(self.at_ns),
            **dict.fromkeys(costs, "0.000000"),
        }
        self.history.append((at_ns, reading))


class Exchange:
    def __init__(self, clock, cash_usd=1000):
        self.clock, self.started_ns = clock, clock()
        self.listings = {listing.ticker: listing for listing in usual_listings()}
        self.cash = {0: Decimal(cash_usd), 2: Decimal(cash_usd) / 10}  # of the primary, by shard
        self.subaccount_cash = defaultdict(dict)  # of the others
        self.deposits, self.withdrawals, self.transfers, self.exchange_transfers = [], [], [], []
        self.orders, self.resting = {}, {}
        self.fills, self.settlements = [], []  # when each happened, and how it reads
        self.held = defaultdict(lambda: [(0, ZERO, ZERO)])  # by subaccount and ticker: when, count and cost
        self.is_paused = False
        self._last_ns = 0
        for listing in self.listings.values():
            for hours_ago in range(5, 0, -1):
                price = Decimal(listing.ask if hours_ago % 2 else listing.bid)
                listing.trades.append((self.started_ns - hours_ago * HOUR_NS, price, Decimal(7), "bid"))

    def list(self, *listings):
        self.listings |= {listing.ticker: listing for listing in listings}

    def cash_of(self, subaccount):
        return self.subaccount_cash[subaccount] if subaccount else self.cash

    def bank(self, cents, fee_cents=0, status="applied"):
        """A deposit or, if it is negative, a withdrawal."""
        row = {"id": str(uuid4()), "status": status, "type": "debit", "created_ts": self.clock() // SECOND_NS}
        row |= {"amount_cents": abs(cents), "fee_cents": fee_cents}
        (self.deposits if cents > 0 else self.withdrawals).append(row)
        if status == "applied":
            self.cash[0] += Decimal(cents - fee_cents * (cents > 0)) / 100
        return row

    def transfer(self, cents, source, destination, shard=0):
        for subaccount, sign in ((source, -1), (destination, 1)):
            cash = self.cash_of(subaccount)
            cash[shard] = cash.get(shard, ZERO) + sign * Decimal(cents) / 100
        self.transfers.append(
            {"transfer_id": str(uuid4()), "from_subaccount": source, "to_subaccount": destination}
            | {"amount_cents": cents, "exchange_index": shard, "created_ts": self.clock() // SECOND_NS}
        )

    def move(self, usd, destination, shard=0):
        """From the primary's shard 0, to "margined" or to a shard of "event_contract"."""
        self.cash[0] -= usd
        if destination == "event_contract":
            self.cash[shard] += usd
        self.exchange_transfers.append(
            {"transfer_id": str(uuid4()), "source": "event_contract", "destination": destination}
            | {"source_exchange_shard": 0, "destination_exchange_shard": shard, "amount": f"{usd:.4f}"}
            | {"status": "complete", "created_ts": self.clock() // SECOND_NS}
        )

    def position(self, ticker, subaccount=0):
        return self.held[subaccount, ticker][-1][1]

    def place_outside(self, ticker, side, count, price, **more):
        """As from Kalshi's own site."""
        body = {"ticker": ticker, "side": side, "count": str(count), "price": price}
        return self.place({"time_in_force": "good_till_canceled"} | body | more)

    def place(self, body):
        count = Decimal(body["count"])
        order = Order(body, self._tick(), count, count)
        listing = self._admit(order)
        if body.get("reduce_only"):
            closable = max(-order.sign * self.position(order.ticker, order.subaccount), ZERO)
            order.remaining = min(count, closable)
        levels, meets_own = self._within_reach(order, listing)
        if body.get("post_only") and (levels or meets_own):
            raise Rejection(400, "invalid_order", "post only cross")
        if body["time_in_force"] == "fill_or_kill" and sum(offered for _, offered in levels) < count:
            raise Rejection(409, "fill_or_kill_insufficient_resting_volume")
        self.orders[order.id] = self.resting[order.id] = order
        for price, offered in levels:
            if order.remaining:
                self.fill(order.id, min(offered, order.remaining), price)
        if order.status == "resting" and (meets_own or body["time_in_force"] != "good_till_canceled"):
            self.reduce(order, ZERO)
        order.history.clear()
        order.record(self.clock())
        return order

    def fill(self, order_id, count=None, taker_price=None):
        """Without `taker_price`, somebody trades against the resting order."""
        order = self.resting[order_id]
        listing, count = self.listings[order.ticker], Decimal(count or order.remaining)
        price, at_ns = taker_price or order.price, self._tick()
        share = 1 if taker_price else Decimal("0.25") * (listing.fee_type != "quadratic")
        exact = Decimal("0.07") * Decimal(str(listing.fee_multiplier)) * share * count * price * (1 - price)
        fee = exact.quantize(Decimal("0.0001"), ROUND_CEILING)
        self._pay(order, listing, count, price if order.side == "bid" else 1 - price, fee)
        order.filled += count
        self.reduce(order, order.remaining - count, "executed")
        fill_id = str(uuid4())
        reading = order.direction(price) | {
            "fill_id": fill_id,
            "trade_id": fill_id,
            "market_ticker": order.ticker,
            "exchange_index": listing.shard,
            "count_fp": f"{count:.2f}",
            "fee_cost": f"{fee:.6f}",
            "is_taker": bool(taker_price),
            "created_time": stamp(at_ns),
        }
        self.fills.append((self.clock(), reading))
        taker_side = "bid" if (order.side == "bid") == bool(taker_price) else "ask"
        listing.trades.append((at_ns, price, count, taker_side))

    def reduce(self, order, remaining, ending="canceled"):
        order.remaining = remaining
        if not remaining:
            order.status = ending
            del self.resting[order.id]
        order.record(self.clock())

    def expire(self):
        for order in list(self.resting.values()):
            if order.body.get("expiration_time", 2**62) * SECOND_NS <= self.clock():
                self.reduce(order, ZERO)

    def settle(self, ticker, price):
        listing, price, count = self.listings[ticker], Decimal(price), self.position(ticker)
        result = {1: "yes", 0: "no"}.get(price, "scalar")
        listing.status = "finalized"
        listing.market_fields |= {"result": result, "settlement_value_dollars": f"{price:.4f}"}
        for order in [order for order in self.resting.values() if order.ticker == ticker]:
            self.reduce(order, ZERO)
        revenue = count * price if count > 0 else -count * (1 - price)
        self.cash[listing.shard] += Decimal(int(revenue * 100)) / 100
        self.held[0, ticker].append((self.clock(), ZERO, ZERO))
        reading = {
            "ticker": ticker,
            "event_ticker": listing.event,
            "exchange_index": listing.shard,
            "market_result": result,
            "yes_count_fp": f"{max(count, ZERO):.2f}",
            "no_count_fp": f"{max(-count, ZERO):.2f}",
            **dict.fromkeys(["yes_total_cost_dollars", "no_total_cost_dollars", "fee_cost"], "0.0000"),
            "revenue": int(revenue * 100),
            "value": int(price * 100),
            "settled_time": stamp(self._tick()),
        }
        self.settlements.append((self.clock(), reading))

    def _tick(self):
        """No two things happen in the same microsecond, even on a clock that stands still."""
        self._last_ns = max(self._last_ns + 1000, self.clock() // 1000 * 1000)
        return self._last_ns

    def _admit(self, order):
        body, listing = order.body, self.listings.get(order.ticker)
        if listing is None:
            raise Rejection(404, "market_not_found")
        is_gtc, client_id = body["time_in_force"] == "good_till_canceled", body.get("client_order_id")
        closed = max(-order.sign * self.position(order.ticker, order.subaccount), ZERO)
        opened = ZERO if body.get("reduce_only") else max(order.count - closed, ZERO)
        cost = opened * (order.price if order.side == "bid" else 1 - order.price)
        # The guard against a repeated id lasts only while the first order is open.
        is_repeat = client_id and any(
            client_id == each.body.get("client_order_id") for each in self.resting.values()
        )
        cash = self.cash_of(order.subaccount)
        for is_so, status, code in (
            (self.is_paused, 409, "trading_is_paused"),
            (listing.status != "active", 409, "market_inactive"),
            (is_repeat, 409, "order_already_exists"),
            (not listing.takes(order.price), 400, "invalid_price"),
            (order.count <= 0 or (listing.is_whole and order.count % 1), 400, "invalid_order_size"),
            (not is_gtc and (body.get("post_only") or "expiration_time" in body), 400, "invalid_order"),
            (
                body.get("reduce_only") and body["time_in_force"] != "immediate_or_cancel",
                400,
                "invalid_order",
            ),
            (body.get("expiration_time", 2**62) * SECOND_NS <= self.clock(), 400, "EXPIRED_TIMESTAMP"),
            (listing.shard not in cash, 404, "insufficient_shard_balance"),
            (cost > cash.get(listing.shard, ZERO), 400, "insufficient_balance"),
        ):
            if is_so:
                raise Rejection(status, code)
        return listing

    def _within_reach(self, order, listing):
        """The house's levels that it can take before it would meet one of the member's own orders."""
        own = [
            each for each in self.resting.values() if each.ticker == order.ticker and each.side != order.side
        ]
        met = [order.sign * each.price for each in own if order.sign * (order.price - each.price) >= 0]
        bound = min([order.sign * order.price, *met])
        levels = listing.house("ask" if order.side == "bid" else "bid")
        return [(price, count) for price, count in levels if order.sign * price <= bound], bool(met)

    def _pay(self, order, listing, count, own_price, fee):
        """YES and NO net: a contract that meets one of the other side is paid out at once, as $1."""
        _, position, cost = self.held[order.subaccount, order.ticker][-1]
        closed = min(count, max(-order.sign * position, ZERO))
        cost = (cost * (1 - closed / abs(position)) if closed else cost) + (count - closed) * own_price
        self.cash_of(order.subaccount)[listing.shard] += closed - count * own_price - fee
        self.held[order.subaccount, order.ticker].append((self.clock(), position + order.sign * count, cost))
