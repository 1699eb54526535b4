"""The stand-in's exchange: made-up markets, one account, and matching against books that stay still."""

import copy
import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import ROUND_FLOOR, Decimal

MICRO = Decimal("0.000001")
STRANGER = "0x" + "22" * 20
STRANGERS_KEY = "00000000-0000-0000-0000-000000000002"


class Rejected(Exception):
    """With `inside_200`, it is reported as `success: true`."""

    def __init__(self, words, *, inside_200=False):
        self.words, self.inside_200 = words, inside_200


def levels(*pairs):
    return [(Decimal(price), Decimal(size)) for price, size in pairs]


@dataclass
class Market:
    slug: str
    question: str
    contract: str = "standard"
    outcomes: tuple = ("Yes", "No")
    event: str = ""
    tick: Decimal = Decimal("0.01")
    fee: tuple | None = None  # rate and exponent
    # Of the first outcome, best first. Trading does not use them up.
    bids: list = field(default_factory=lambda: levels(("0.61", 100), ("0.60", 500)))
    asks: list = field(default_factory=lambda: levels(("0.63", 100), ("0.65", 500)))
    closed: bool = False
    closed_time: str | None = None
    accepting: bool = True
    active: bool = True  # else the list of positions leaves it out
    payout: Decimal | None = None  # of the first outcome
    last_price: str = ""  # of the first outcome
    delays: bool = False  # it holds back an order that would match, as a live game does
    in_gamma: dict | None = field(default_factory=dict)  # what Gamma says otherwise; None: it has no such row
    in_positions: dict = field(default_factory=dict)  # what the list of positions says otherwise

    def __post_init__(self):
        seed = hashlib.sha256(self.slug.encode()).hexdigest()
        if self.contract == "v2":
            self.condition = "0x01" + seed[:32] + "00" * 15
            self.tokens = [str(int(self.condition, 16) + index) for index in (0, 1)]
        else:
            self.condition = "0x" + seed
            self.tokens = [str(int(seed[::-1], 16) + index) for index in (0, 1)]
        self.gamma_tick = self.tick

    def price_of(self, token, price):
        return price if token == self.tokens[0] else 1 - price

    def facing(self, token, side):
        book = self.asks if (side == "BUY") == (token == self.tokens[0]) else self.bids
        return [(self.price_of(token, price), size) for price, size in book]

    def fee_on(self, size, price):
        rate, exponent = self.fee or (0, 1)
        return (size * rate * (price * (1 - price)) ** exponent).quantize(Decimal("0.00001"), ROUND_FLOOR)

    def gamma_row(self):
        is_v2, first = self.contract == "v2", Decimal("0.62") if self.payout is None else self.payout
        row = {
            "conditionId": self.condition,
            "slug": self.slug,
            "question": self.question,
            "description": "A made-up market.",
            "endDate": "2027-01-01T00:00:00Z",
            "version": "v2" if is_v2 else "v1",
            "outcomes": json.dumps(self.outcomes),
            "outcomePrices": json.dumps([str(first), str(1 - first)]),
            "active": self.active,
            "closed": self.closed,
            "closedTime": self.closed_time,
            "acceptingOrders": self.accepting,  # it stays true after the close
            "negRisk": self.contract == "neg_risk",
            "orderPriceMinTickSize": self.gamma_tick,
            "orderMinSize": 5,
            "takerBaseFee": 1000,
            "feesEnabled": bool(self.fee),
        }
        row |= {"positionIds": self.tokens} if is_v2 else {"clobTokenIds": json.dumps(self.tokens)}
        if self.fee:
            row["feeSchedule"] = {"rate": self.fee[0], "exponent": self.fee[1], "takerOnly": True}
        if self.payout is not None:
            row["resolutionStatus" if is_v2 else "umaResolutionStatus"] = "resolved"
        return row | self.in_gamma


def usual_markets():
    return [
        Market("fed-cut-march", "Will the Fed cut in March?", event="Fed rates", fee=(Decimal("0.05"), 1)),
        Market("mayor-lee", "Will Lee be mayor?", "neg_risk", event="City election"),
        Market("mayor-kim", "Will Kim be mayor?", "neg_risk", event="City election", tick=Decimal("0.001")),
        Market("owls-foxes", "Owls vs. Foxes", "v2", outcomes=("Owls", "Foxes")),
        Market("mayor-ray", "Will Ray be mayor?", "neg_risk", event="City election", accepting=False),
        Market("fed-cut-january", "Did the Fed cut?", event="Fed rates", closed=True, payout=Decimal(0)),
    ]


@dataclass
class Ledger:
    """All that a lagging read can be behind on."""

    cash: Decimal = Decimal(1000)
    orders: dict = field(default_factory=dict)
    trades: list = field(default_factory=list)
    shares: dict = field(default_factory=lambda: defaultdict(Decimal))
    paid: dict = field(default_factory=dict)  # each token's last price
    touched_s: dict = field(default_factory=dict)
    activity: list = field(default_factory=list)


class World:
    def __init__(self, clock, wallet, api_key):
        self.clock, self.wallet, self.api_key = clock, wallet, api_key
        self.markets = {market.slug: market for market in usual_markets()}
        self.ledger, self._behind = Ledger(), None
        self.lost_bets = []  # rows of the list of positions, in markets that nothing else knows

    @property
    def now_s(self):
        return self.clock() // 10**9

    @property
    def shown(self):
        return self._behind or self.ledger

    def lag(self):
        """Reads show nothing new until `catch_up`."""
        self._behind = self._behind or copy.deepcopy(self.ledger)

    def catch_up(self):
        self._behind = None

    def market_of(self, token):
        return next((market for market in self.markets.values() if token in market.tokens), None)

    def live_orders(self):
        return [order for order in self.ledger.orders.values() if order["status"] == "LIVE"]

    def place(self, order_id, token, side, gives, wants, kind="GTC", *, post_only=False, expiration=0):
        market, is_buy, rests = self.market_of(token), side == "BUY", kind in ("GTC", "GTD")
        size, cash = (wants, gives) if is_buy else (gives, wants)
        taken, is_whole = self._walk(market, token, side, size, cash, rests=rests)
        self._check(market, order_id, side, size, cash, rests=rests, crosses=bool(taken))
        if (kind == "GTD") != bool(expiration) or 0 < expiration < self.now_s + 180:
            raise Rejected("invalid expiration")
        if (self.ledger.cash if is_buy else self.ledger.shares[token]) < gives:
            raise Rejected("not enough balance / allowance")
        if post_only and (taken or not rests):
            raise Rejected("invalid post-only order: order crosses book", inside_200=True)
        if kind == "FOK" and not is_whole:
            words = "order couldn't be fully filled. FOK orders are fully filled or killed."
            raise Rejected(words, inside_200=True)
        if kind == "FAK" and not taken:
            raise Rejected("no orders found to match with FAK order.")
        order = self.ledger.orders[order_id] = {
            "id": order_id,
            "status": "LIVE",
            "owner": self.api_key,
            "maker_address": self.wallet,
            "market": market.condition,
            "asset_id": token,
            "outcome": market.outcomes[market.tokens.index(token)],
            "side": side,
            "price": (cash / size).quantize(Decimal("0.0001"), ROUND_FLOOR),
            "original_size": size,
            "size_matched": Decimal(0),
            "order_type": kind,
            "expiration": str(expiration),
            "created_at": self.now_s,
        }
        if taken and market.delays:
            order["status"] = "DELAYED"
        elif taken:
            self._take(order, taken, has_ended=is_whole or not rests)
        return order, [] if market.delays else taken

    def end_delay(self, order_id):
        order = self.ledger.orders[order_id]
        token, size = order["asset_id"], order["original_size"]
        market, rests = self.market_of(token), order["order_type"] in ("GTC", "GTD")
        taken, is_whole = self._walk(market, token, order["side"], size, size * order["price"], rests=rests)
        order["status"] = "LIVE"
        self._take(order, taken, has_ended=is_whole)

    def place_outside(self, slug, price, size, side="BUY", outcome=0):
        """As a person does on the site."""
        token, amounts = self.markets[slug].tokens[outcome], (Decimal(price) * size, Decimal(size))
        order_id = f"0x{len(self.ledger.orders) + 1:064x}"
        return self.place(order_id, token, side, *(amounts if side == "BUY" else amounts[::-1]))[0]

    def hit(self, order_id, size=None):
        """A stranger trades the other token against a resting order, and against another stranger's."""
        order = self.ledger.orders[order_id]
        market, left = self.market_of(order["asset_id"]), order["original_size"] - order["size_matched"]
        size = Decimal(size or left)
        other_token = next(token for token in market.tokens if token != order["asset_id"])
        makers = [
            self._maker(order["asset_id"], order["side"], order["price"], size, order_id),
            self._maker(order["asset_id"], order["side"], order["price"] - market.tick, Decimal(7)),
        ]
        taker = {"id": "0x" + "ee" * 32, "asset_id": other_token, "side": order["side"]}
        trade = self._record(market, taker, size + 7, 1 - order["price"] + market.tick, makers, "MAKER")
        self._book(trade, order, size, order["price"], Decimal(0))
        order["status"] = "MATCHED" if size == left else "LIVE"
        return trade

    def fail(self, trade):
        """It matched, and its transaction did not go through."""
        token, shares, cash = trade["_moved"]
        self.ledger.shares[token] -= shares
        self.ledger.cash -= cash
        trade["status"] = "FAILED"

    def resolve(self, slug, payout):
        market = self.markets[slug]
        market.closed, market.payout = True, Decimal(payout)
        market.closed_time = f"{datetime.fromtimestamp(self.now_s, UTC):%Y-%m-%d %H:%M:%S}+00"
        for order in self.live_orders():
            if order["market"] == market.condition:
                order["status"] = "CANCELED_MARKET_RESOLVED"

    def redeem(self, slug):
        market = self.markets[slug]
        for token in set(market.tokens) & set(self.ledger.paid):
            won = self.ledger.shares.pop(token) * market.price_of(token, market.payout)
            self.pay("REDEEM", won, condition_id=market.condition)
            self.ledger.touched_s[token] = self.now_s

    def pay(self, kind, cash, **more):
        """Cash moves outside the order book. Its row has no sign."""
        self.ledger.cash += Decimal(cash)
        row = {"type": kind, "timestamp": self.now_s, "usdc_size": abs(Decimal(cash)), "condition_id": ""}
        self.ledger.activity.append(row | {"transaction_hash": f"0x{self.now_s:064x}", "side": ""} | more)

    def split(self, slug, pairs):
        """A negative number is a merge."""
        market = self.markets[slug]
        for token in market.tokens:
            self.ledger.shares[token] += pairs
            self.ledger.paid.setdefault(token, Decimal("0.5"))
            self.ledger.touched_s[token] = self.now_s
        self.pay("SPLIT" if pairs > 0 else "MERGE", -pairs, condition_id=market.condition)

    def lose_bets(self, count):
        """Long ago, and they were never redeemed."""
        row = {"current_size": 25, "avg_price": 0.4, "current_price": 0, "current_value": 0}
        row |= {"redeemable": True, "outcome": "Yes", "last_event_at": self.now_s - 30 * 86400}
        self.lost_bets = [
            row | {"token_id": str(10**70 + number), "condition_id": f"0x{number + 1:064x}"}
            for number in range(count)
        ]

    def expire(self):
        for order in self.live_orders():
            if 0 < int(order["expiration"]) <= self.now_s + 60:
                order["status"] = "CANCELED"

    def _check(self, market, order_id, side, size, cash, *, rests, crosses):
        price, finest = cash / size, Decimal("0.0001")
        is_sized_in_cash = side == "BUY" and not rests
        on_grid = price.quantize(finest, ROUND_FLOOR) if is_sized_in_cash else price
        mistakes = {
            f"order {order_id} is invalid. Duplicated.": order_id in self.ledger.orders,
            "the market is not yet ready to process new orders": market.closed or not market.accepting,
            f"order {order_id} is invalid. Price ({price}) breaks minimum tick size rule: {market.tick}": (
                on_grid % market.tick or not market.tick <= on_grid <= 1 - market.tick
            ),
            "invalid amounts": (cash % Decimal("0.01") or size % finest)
            if is_sized_in_cash
            else size % Decimal("0.01"),
            f"Size ({size}) lower than the minimum: 5": size < 5 and not is_sized_in_cash,
            f"invalid amount for a marketable BUY order (${cash}), min size: $1": (
                side == "BUY" and crosses and cash < 1
            ),
        }
        for words, is_made in mistakes.items():
            if is_made:
                raise Rejected(words)

    @staticmethod
    def _walk(market, token, side, size, cash, *, rests):
        """A buy that cannot rest spends its cash, so a better price gets it more shares."""
        is_sized_in_cash = side == "BUY" and not rests
        taken, left = [], cash if is_sized_in_cash else size
        for price, depth in market.facing(token, side):
            if price * size > cash if side == "BUY" else price * size < cash:
                break
            wanted = (left / price).quantize(MICRO, ROUND_FLOOR) if is_sized_in_cash else left
            taken.append((price, min(wanted, depth)))
            if wanted <= depth:
                return taken, True
            left -= depth * price if is_sized_in_cash else depth
        return taken, False

    def _take(self, order, taken, *, has_ended):
        token, market = order["asset_id"], self.market_of(order["asset_id"])
        other_token = next(each for each in market.tokens if each != token)
        (best, at_best), *deeper = taken
        makers = [self._maker(token, "SELL" if order["side"] == "BUY" else "BUY", best, at_best)]
        makers += [self._maker(other_token, order["side"], 1 - price, size) for price, size in deeper]
        trade = self._record(market, order, sum(size for _, size in taken), taken[-1][0], makers, "TAKER")
        for price, size in taken:
            self._book(trade, order, size, price, market.fee_on(size, price))
        order["status"] = "MATCHED" if has_ended else "LIVE"

    def _maker(self, token, side, price, size, own_order_id=None):
        return {
            "order_id": own_order_id or "0x" + "dd" * 32,
            "owner": self.api_key if own_order_id else STRANGERS_KEY,
            "maker_address": self.wallet if own_order_id else STRANGER,
            "asset_id": token,
            "side": side,
            "price": price,
            "matched_amount": size,
            "fee_rate_bps": "",
        }

    def _record(self, market, taker, size, price, makers, trader_side):
        trade = {
            "id": f"trade-{len(self.ledger.trades) + 1}",
            "status": "MATCHED",
            "market": market.condition,
            "trader_side": trader_side,
            "taker_order_id": taker["id"],
            "owner": taker.get("owner", STRANGERS_KEY),
            "maker_address": taker.get("maker_address", STRANGER),
            "asset_id": taker["asset_id"],
            "side": taker["side"],
            "size": size,
            "price": price,
            "fee_rate_bps": "0",
            "match_time": str(self.now_s),
            "maker_orders": makers,
            "_moved": (None, 0, 0),
        }
        self.ledger.trades.append(trade)
        return trade

    def _book(self, trade, order, size, price, fee):
        token, shares = order["asset_id"], size if order["side"] == "BUY" else -size
        cash = -(shares * price).quantize(MICRO) - fee
        order["size_matched"] += size
        self.ledger.shares[token] += shares
        self.ledger.cash += cash
        self.ledger.paid[token], self.ledger.touched_s[token] = price, self.now_s
        trade["_moved"] = (token, trade["_moved"][1] + shares, trade["_moved"][2] + cash)
