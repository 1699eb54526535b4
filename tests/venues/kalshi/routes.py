"""The stand-in's routes. Each takes the query, the body and the path's parts, and returns the reply."""

import re
from collections import Counter, defaultdict
from decimal import Decimal

from signoff_shared.clock import DAY_NS, SECOND_NS
from tests.venues.kalshi.exchange import ZERO, Rejection
from tests.venues.kalshi.listings import stamp

ROUTES = []  # the method, the path as the OpenAPI file spells it, its pattern, and the handler
_ORDER_FIELDS = {
    "ticker": r".+",
    "side": r"bid|ask",
    "count": r"\d+(\.\d{1,2})?",
    "price": r"\d(\.\d{1,4})?",
    "time_in_force": r"good_till_canceled|immediate_or_cancel|fill_or_kill",
    "self_trade_prevention_type": r"taker_at_cross|maker",
}


def route(method, template):
    def add(handler):
        ROUTES.append((method, template, re.compile(re.sub(r"{\w+}", "([^/]+)", template)), handler))
        return handler

    return add


class Routes:
    def __init__(self, exchange):
        self.exchange = exchange
        self.lag_s = 0  # how far behind the account's reads are
        self.page_size = 1000  # no page is longer, whatever its `limit`
        self.key_id = None
        self.scopes = ["read", "write::trade"]
        self.attested_until_s = (exchange.clock() + 30 * DAY_NS) // SECOND_NS

    def _shown(self, history):
        """The entries that reads have caught up with."""
        seen_ns = self.exchange.clock() - self.lag_s * SECOND_NS
        return [entry for entry in history if entry[0] <= seen_ns]

    def _page(self, query, name, rows, key):
        """A cursor that it does not know gives the first page, and no error."""
        keys = [row[key] for row in rows]
        start = keys.index(query["cursor"]) if query.get("cursor") in keys else 0
        end = start + min(int(query.get("limit", 100)), self.page_size)
        return {name: rows[start:end], "cursor": keys[end] if end < len(keys) else ""}

    def _mine(self, query, entries):
        """Newest first. With no `subaccount`, it is those of all subaccounts."""
        wanted = {name: query[name] for name in ("ticker", "status") if name in query}
        return [
            row
            for at_ns, row in reversed(entries)
            if at_ns // SECOND_NS > int(query.get("min_ts", 0))
            and wanted.items() <= row.items()
            and query.get("subaccount") in (None, str(row.get("subaccount_number", 0)))
        ]

    def _listing(self, ticker, is_historical=False):
        listing = self.exchange.listings.get(ticker)
        if listing is None or listing.is_historical != is_historical:
            raise Rejection(404, "not_found")
        return listing

    def _first(self, **wanted):
        [(name, value)] = wanted.items()
        for listing in self.exchange.listings.values():
            if getattr(listing, name) == value:
                return listing
        raise Rejection(404, "not_found")

    def _market(self, listing):
        return listing.as_market(self.exchange.started_ns)

    def _book(self, listing):
        bids = {side: Counter(dict(listing.house(side))) for side in ("bid", "ask")}
        for order in self.exchange.resting.values():
            if order.ticker == listing.ticker:
                bids[order.side][order.price] += order.remaining
        sides = {"yes_dollars": bids["bid"], "no_dollars": {1 - price: n for price, n in bids["ask"].items()}}
        return {
            name: [[f"{price:.4f}", f"{count:.2f}"] for price, count in sorted(levels.items())]  # best last
            for name, levels in sides.items()
        }

    def _resting(self, order_id, ticker, query):
        """Without a ticker it looks on shard 0. Ended and unknown orders are all the same to it."""
        listings, order = self.exchange.listings, self.exchange.resting.get(order_id)
        shard = listings[ticker].shard if ticker in listings else 0
        if not order or (listings[order.ticker].shard, order.subaccount) != (
            shard,
            int(query.get("subaccount", 0)),
        ):
            raise Rejection(404, "not_found")
        return order

    @route("GET", "/exchange/status")
    def status(self, query, body):
        return {"exchange_active": True, "trading_active": not self.exchange.is_paused}

    @route("GET", "/events")
    def events(self, query, body):
        by_event = defaultdict(list)
        for listing in self.exchange.listings.values():
            by_event[listing.event].append(listing)
        rows = [
            listings[0].as_event()
            for event, listings in reversed(by_event.items())
            if ("tickers" not in query or event in query["tickers"].split(","))
            and query.get("series_ticker") in (None, listings[0].series)
            and (query.get("status") != "open" or any(each.status == "active" for each in listings))
        ]
        if "tickers" in query:
            page = {"events": rows, "cursor": ""}
        else:
            page = self._page({"limit": 200, **query}, "events", rows, "event_ticker")
        if query.get("with_nested_markets") == "true":
            for row in page["events"]:
                listings = by_event[row["event_ticker"]]
                row["markets"] = [self._market(each) for each in listings if not each.is_historical]
        return page

    @route("GET", "/events/{event_ticker}")
    def event(self, query, body, ticker):
        return {"event": self._first(event=ticker).as_event(), "markets": []}

    @route("GET", "/series/{series_ticker}")
    def series(self, query, body, ticker):
        return {"series": self._first(series=ticker).as_series()}

    @route("GET", "/series/{series_ticker}/markets/{ticker}/candlesticks")
    def candlesticks(self, query, body, series, ticker):
        start_s, end_s, minutes = (int(query[name]) for name in ("start_ts", "end_ts", "period_interval"))
        if self._listing(ticker).series != series:
            raise Rejection(404, "not_found")
        if minutes not in (1, 60, 1440) or (end_s - start_s) / (60 * minutes) > 5000:
            raise Rejection(400, "bad_request", "max candlesticks: 5000")
        periods = defaultdict(list)
        for at_ns, price, count, _ in self._listing(ticker).trades:
            periods[(at_ns // SECOND_NS // (60 * minutes) + 1) * 60 * minutes].append((price, count))
        rows = []
        for ends_s, trades in sorted(periods.items()):
            prices = [price for price, count in trades if count] or [trades[0][0]]
            named = {"open": prices[0], "high": max(prices), "low": min(prices), "close": prices[-1]}
            ohlc = {f"{name}_dollars": f"{price:.4f}" for name, price in named.items()}
            volume = sum(count for _, count in trades)  # none: only the quotes moved
            row = {"end_period_ts": ends_s, "volume_fp": f"{volume:.2f}", "open_interest_fp": "0.00"}
            rows.append(row | {"price": ohlc if volume else {}, "yes_bid": ohlc, "yes_ask": ohlc})
        return {
            "ticker": ticker,
            "candlesticks": [row for row in rows if start_s <= row["end_period_ts"] <= end_s],
        }

    @route("GET", "/markets")
    def markets(self, query, body):
        listings = (self.exchange.listings.get(ticker) for ticker in query["tickers"].split(","))
        return {
            "markets": [self._market(each) for each in listings if each and not each.is_historical],
            "cursor": "",
        }

    @route("GET", "/markets/trades")
    def trades(self, query, body):
        listing = self.exchange.listings.get(query.get("ticker"))
        rows = [
            {
                "trade_id": f"trade-{at_ns}",
                "ticker": listing.ticker,
                "count_fp": f"{count:.2f}",
                "yes_price_dollars": f"{price:.4f}",
                "no_price_dollars": f"{1 - price:.4f}",
                "taker_book_side": side,
                "taker_outcome_side": "yes" if side == "bid" else "no",
                "created_time": stamp(at_ns),
                "is_block_trade": False,
            }
            for at_ns, price, count, side in reversed(listing.trades if listing else [])
        ]
        return self._page(query, "trades", rows, "trade_id")

    @route("GET", "/markets/orderbooks")
    def orderbooks(self, query, body):
        listings = filter(None, map(self.exchange.listings.get, query.getlist("tickers")))
        return {
            "orderbooks": [{"ticker": each.ticker, "orderbook_fp": self._book(each)} for each in listings]
        }

    @route("GET", "/markets/{ticker}")
    def market(self, query, body, ticker):
        return {"market": self._market(self._listing(ticker))}

    @route("GET", "/historical/markets/{ticker}")
    def historical_market(self, query, body, ticker):
        return {"market": self._market(self._listing(ticker, is_historical=True))}

    @route("GET", "/markets/{ticker}/orderbook")
    def orderbook(self, query, body, ticker):
        return {"orderbook_fp": self._book(self._listing(ticker))}

    @route("GET", "/portfolio/balance")
    def balance(self, query, body):
        """Resting orders take nothing from it. Its breakdown is of all subaccounts, whichever is named."""
        own_usd, shards = sum(self.exchange.cash_of(int(query.get("subaccount", 0))).values()), Counter()
        for cash in (self.exchange.cash, *self.exchange.subaccount_cash.values()):
            shards.update(cash)
        return {
            "balance": int(own_usd * 100),
            "balance_dollars": f"{own_usd:.6f}",
            "balance_breakdown": [
                {"exchange_index": shard, "balance": f"{usd:.6f}"} for shard, usd in shards.items()
            ],
            "portfolio_value": 0,
            "updated_ts": self.exchange.clock() // SECOND_NS,
        }

    @route("GET", "/portfolio/subaccounts/balances")
    def subaccount_balances(self, query, body):
        rows = [
            {"subaccount_number": number, "exchange_index": shard, "balance": f"{usd:.6f}", "updated_ts": 0}
            for number, cash in ({0: self.exchange.cash} | self.exchange.subaccount_cash).items()
            for shard, usd in cash.items()
        ]
        return {"subaccount_balances": rows}

    @route("GET", "/portfolio/deposits")
    def deposits(self, query, body):
        return self._page(query, "deposits", self.exchange.deposits[::-1], "id")

    @route("GET", "/portfolio/withdrawals")
    def withdrawals(self, query, body):
        return self._page(query, "withdrawals", self.exchange.withdrawals[::-1], "id")

    @route("GET", "/portfolio/subaccounts/transfers")
    def transfers(self, query, body):
        return self._page(query, "transfers", self.exchange.transfers[::-1], "transfer_id")

    @route("GET", "/portfolio/intra_exchange_instance_transfers")
    def exchange_transfers(self, query, body):
        return self._page(query, "transfers", self.exchange.exchange_transfers[::-1], "transfer_id")

    @route("GET", "/portfolio/positions")
    def positions(self, query, body):
        rows = [
            {
                "ticker": ticker,
                "exchange_index": self.exchange.listings[ticker].shard,
                "position_fp": f"{count:.2f}",
                "market_exposure_dollars": f"{cost:.6f}",
                **dict.fromkeys(
                    ["total_traded_dollars", "realized_pnl_dollars", "fees_paid_dollars"], "0.000000"
                ),
                "last_updated_ts": stamp(at_ns),
            }
            for (subaccount, ticker), history in self.exchange.held.items()
            for at_ns, count, cost in self._shown(history)[-1:]
            if subaccount == int(query.get("subaccount", 0)) and (count or "count_filter" not in query)
        ]
        return self._page(query, "market_positions", rows, "ticker") | {"event_positions": []}

    @route("GET", "/portfolio/fills")
    def fills(self, query, body):
        return self._page(query, "fills", self._mine(query, self._shown(self.exchange.fills)), "fill_id")

    @route("GET", "/portfolio/settlements")
    def settlements(self, query, body):
        rows = self._mine(query, self._shown(self.exchange.settlements))
        return self._page(query, "settlements", rows, "ticker")

    @route("GET", "/portfolio/orders")
    def orders(self, query, body):
        orders = self.exchange.orders.values()
        shown = [(order.at_ns, row) for order in orders for _, row in self._shown(order.history)[-1:]]
        return self._page(query, "orders", self._mine(query, shown), "order_id")

    @route("GET", "/portfolio/orders/queue_positions")
    def queue_positions(self, query, body):
        rows, ahead = [], Counter()
        for order in self.exchange.resting.values():
            if order.ticker in query["market_tickers"].split(","):
                level = (order.ticker, order.side, order.price)
                house = dict(self.exchange.listings[order.ticker].house(order.side)).get(order.price, ZERO)
                position = f"{house + ahead[level]:.2f}"
                rows.append(
                    {"order_id": order.id, "market_ticker": order.ticker, "queue_position_fp": position}
                )
                ahead[level] += order.remaining
        return {"queue_positions": rows}

    @route("GET", "/portfolio/orders/{order_id}")
    def order(self, query, body, order_id):
        order = self.exchange.orders.get(order_id)
        if not order or not (shown := self._shown(order.history)):
            raise Rejection(404, "not_found")
        return {"order": shown[-1][1]}

    @route("POST", "/portfolio/events/orders")
    def create(self, query, body):
        for name, pattern in _ORDER_FIELDS.items():
            if not isinstance(body.get(name), str) or not re.fullmatch(pattern, body[name]):
                raise Rejection(400, "bad_request", name)
        order = self.exchange.place(body)
        return {
            "order_id": order.id,
            "client_order_id": body.get("client_order_id", ""),
            "fill_count": f"{order.filled:.2f}",
            "remaining_count": f"{order.remaining:.2f}",
            "ts_ms": order.at_ns // 1_000_000,
        }

    @route("DELETE", "/portfolio/events/orders/batched")
    def cancel_batch(self, query, body):
        def entry(asked):
            try:
                return self.cancel(asked, None, asked["order_id"])
            except Rejection as rejection:
                return {"order_id": asked["order_id"], "reduced_by": "0.00", **rejection.body}

        if len(body["orders"]) > 20:
            raise Rejection(400, "bad_request", "orders")
        return {"orders": [entry(asked) for asked in body["orders"]]}

    @route("DELETE", "/portfolio/events/orders/{order_id}")
    def cancel(self, query, body, order_id):
        order = self._resting(order_id, query.get("market_ticker"), query)
        reduced_by = f"{order.remaining:.2f}"
        self.exchange.reduce(order, ZERO)
        return {"order_id": order.id, "reduced_by": reduced_by, "ts_ms": self.exchange.clock() // 1_000_000}

    @route("POST", "/portfolio/events/orders/{order_id}/decrease")
    def decrease(self, query, body, order_id):
        order = self._resting(order_id, body.get("market_ticker"), query)
        if Decimal(body["reduce_to"]) >= order.remaining:
            raise Rejection(400, "invalid_order")
        self.exchange.reduce(order, Decimal(body["reduce_to"]))
        at_ms = self.exchange.clock() // 1_000_000
        return {"order_id": order.id, "remaining_count": f"{order.remaining:.2f}", "ts_ms": at_ms}

    @route("GET", "/api_keys")
    def api_keys(self, query, body):
        key = {"api_key_id": self.key_id, "name": "signoff", "scopes": self.scopes}
        return {"api_keys": [key], "api_key_region_expiration_ts": self.attested_until_s}

    @route("GET", "/account/limits")
    def limits(self, query, body):
        read, write = ({"refill_rate": rate, "bucket_capacity": rate} for rate in (200, 100))
        return {"usage_tier": "basic", "read": read, "write": write, "grants": []}
