"""The trading host's routes. Each read shows the account as it was at `as_of_ns`."""

from datetime import date, timedelta
from decimal import Decimal, InvalidOperation
from itertools import takewhile

from tests.venues.alpaca.ledger import market_value_usd
from tests.venues.alpaca.listings import new_id, text
from tests.venues.alpaca.orders import ENDED, Rejection
from tests.venues.alpaca.timeline import (
    NEW_YORK,
    is_open,
    local,
    next_session,
    parse_ns,
    session,
    stamp,
    trading_days,
)

ACCOUNT = "GET /v2/account"
CONFIGURATIONS = "GET /v2/account/configurations"
ACTIVITIES = "GET /v2/account/activities"
ACTIVITIES_OF_TYPE = "GET /v2/account/activities/{activity_type}"
ASSETS = "GET /v2/assets"
ASSET = "GET /v2/assets/{symbol_or_asset_id}"
POSITIONS = "GET /v2/positions"
POSITION = "GET /v2/positions/{symbol_or_asset_id}"
ORDERS = "GET /v2/orders"
ORDER = "GET /v2/orders/{order_id}"
LOOK_UP = "GET /v2/orders:by_client_order_id"
PLACE = "POST /v2/orders"
CANCEL = "DELETE /v2/orders/{order_id}"
CLOCK = "GET /v2/clock"
CALENDAR = "GET /v2/calendar"


class TradingRoutes:
    def __init__(self, broker):
        self.broker, self.ledger, self.account_id = broker, broker.ledger, new_id()
        self.handlers = {
            ACCOUNT: self.account,
            CONFIGURATIONS: self.configurations,
            ACTIVITIES: self.activities,
            ACTIVITIES_OF_TYPE: self.activities,
            ASSETS: self.assets,
            ASSET: self.asset,
            POSITIONS: self.positions,
            POSITION: self.position,
            ORDERS: self.orders,
            ORDER: self.order,
            LOOK_UP: self.look_up,
            PLACE: self.place,
            CANCEL: lambda call, order_id: broker.cancel(order_id),
            CLOCK: self.clock,
            CALENDAR: self.calendar,
        }

    def _orders(self, call):
        bodies = (order.history.as_of(call.as_of_ns) for order in self.broker.orders.values())
        return [body for body in bodies if body]

    def _open_orders(self, call):
        return [self.broker.orders[each["id"]] for each in self._orders(call) if each["status"] not in ENDED]

    def account(self, call):
        cash_usd, holdings = self.ledger.history.as_of(call.as_of_ns)
        values = market_value_usd(holdings)
        lent_usd, own_usd = self.broker.buying_power_usd(cash_usd, holdings, self._open_orders(call))
        dollars = {
            "equity": cash_usd + sum(values),
            "portfolio_value": cash_usd + sum(values),
            "long_market_value": sum(usd for usd in values if usd > 0),
            "short_market_value": sum(usd for usd in values if usd < 0),
            "buying_power": lent_usd,
            "regt_buying_power": lent_usd,
            "non_marginable_buying_power": own_usd,
            "accrued_fees": 0,
            "pending_reg_taf_fees": 0,
        }
        return {
            "id": self.account_id,
            "account_number": "SIMULATED",
            "currency": "USD",
            "cash": text(cash_usd),
            "multiplier": "2",
            "shorting_enabled": True,
            "transfers_blocked": False,
            "crypto_tier": self.ledger.crypto_tier,
            "created_at": self.ledger.activities[0].row["created_at"],
            **self.broker.flags,
            **{name: text(round(usd, 2)) for name, usd in dollars.items()},
        }

    def configurations(self, call):
        return {
            "fractional_trading": True,
            "max_margin_multiplier": "4",
            "no_shorting": False,
            "suspend_trade": self.broker.flags["trade_suspended_by_user"],
        }

    def activities(self, call, kinds=None):
        query = call.query
        kinds, category = kinds or query.get("activity_types"), query.get("category")
        size, is_rising = int(query.get("page_size", 100)), query.get("direction") == "asc"
        if size > 100 or (kinds and category):
            raise Rejection(422, "page_size is at most 100, and category excludes activity_types", 40010001)
        rows = [
            each.row
            for each in self.ledger.activities
            if each.shown_ns <= call.as_of_ns
            and _is_between(each.created_ns, query)
            and (not kinds or each.row["activity_type"] in kinds.split(","))
            and (not category or (each.row["activity_type"] == "FILL") == (category == "trade_activity"))
            and query.get("order_id") in (None, each.row.get("order_id"))
        ]
        if token := query.get("page_token"):
            rows = [row for row in rows if (row["id"] > token if is_rising else row["id"] < token)]
        return sorted(rows, key=lambda row: row["id"], reverse=not is_rising)[:size]

    def assets(self, call):
        wanted = {"class": call.query.get("asset_class", "us_equity"), "status": call.query.get("status")}
        assets = (each.asset() for each in self.broker.listings.values() if each.asset_class != "us_option")
        return [each for each in assets if all(value in (None, each[key]) for key, value in wanted.items())]

    def asset(self, call, name):
        listing = self.broker.listing(name)
        if listing is None or listing.asset_class == "us_option":
            raise Rejection(404, f"asset not found for {name}")
        return listing.asset()

    def positions(self, call):
        _, holdings = self.ledger.history.as_of(call.as_of_ns)
        orders = self._open_orders(call)
        return [_position(listing, holding, orders) for listing, holding in holdings.items()]

    def position(self, call, name):
        for each in self.positions(call):
            if name in (each["symbol"], each["asset_id"]):
                return each
        raise Rejection(404, "position does not exist")

    def orders(self, call):
        query, bodies = call.query, self._orders(call)
        status, ids = query.get("status", "open"), [each["id"] for each in bodies]
        marks = {"before_order_id", "after_order_id"} & {*query}
        if len(marks) + bool(marks and {"after", "until"} & {*query}) > 1:
            raise Rejection(422, "an order id to page by excludes any other bound", 40010001)
        for mark in marks:
            at = ids.index(query[mark])
            bodies = bodies[:at] if mark == "before_order_id" else bodies[at + 1 :]
        bodies = [
            each
            for each in (bodies if query.get("direction") == "asc" else reversed(bodies))
            if status in ("all", "closed" if each["status"] in ENDED else "open")
            and _is_between(self.broker.orders[each["id"]].created_ns, query)
            and each["symbol"] in query.get("symbols", each["symbol"]).split(",")
            and query.get("side") in (None, each["side"])
            and {"all", each["asset_class"]} & {*query.get("asset_class", "all").split(",")}
        ]
        return bodies[: min(int(query.get("limit", 50)), 500)]

    def order(self, call, value, key="id"):
        for each in self._orders(call):
            if each[key] == value:
                return each
        raise Rejection(404, f"order not found for {value}")

    def look_up(self, call):
        return self.order(call, call.query["client_order_id"], "client_order_id")

    def place(self, call):
        body = dict(call.body)
        body.pop("position_intent", None)  # nothing confirms that it stops a short sale of a stock
        if len(body.get("client_order_id", "")) > 128:
            raise Rejection(422, "client_order_id must be no more than 128 characters", 40010001)
        try:
            amounts = {key: Decimal(body[key]) for key in ("qty", "limit_price", "notional") if key in body}
        except InvalidOperation:
            raise Rejection(400, "request body format is invalid") from None
        return self.broker.place(**body | amounts).reply

    def clock(self, call):
        now_ns = self.broker.now_ns()
        opens_ns, closes_ns = next_session(now_ns)
        times = {
            "timestamp": now_ns,
            "next_open": next_session(closes_ns)[0] if is_open(now_ns) else opens_ns,
            "next_close": closes_ns,
        }
        return {"is_open": is_open(now_ns)} | {key: stamp(ns, zone=NEW_YORK) for key, ns in times.items()}

    def calendar(self, call):
        first, last = (
            date.fromisoformat(call.query.get(key, default)[:10])
            for key, default in (("start", "2026-01-01"), ("end", "2029-12-31"))
        )
        return [
            {
                "date": str(day),
                "open": "09:30",
                "close": f"{local(session(day)[1]):%H:%M}",
                "session_open": "0400",
                "session_close": f"{local(session(day, is_extended=True)[1]):%H%M}",
                "settlement_date": str(next(trading_days(day + timedelta(1)))),
            }
            for day in takewhile(lambda day: day <= last, trading_days(first))
        ]


def _is_between(at_ns, query):
    is_after = "after" not in query or at_ns > parse_ns(query["after"])
    return is_after and ("until" not in query or at_ns < parse_ns(query["until"]))


def _position(listing, holding, open_orders):
    qty, closing = holding.qty, "sell" if holding.qty > 0 else "buy"
    held = sum(each.leaves_qty for each in open_orders if (each.listing, each.side) == (listing, closing))
    value_usd, cost_usd = (
        qty * price * listing.multiplier for price in (listing.last, holding.average_price)
    )
    gain, rate = text(round(value_usd - cost_usd, 6)), text(round((value_usd - cost_usd) / abs(cost_usd), 5))
    return {
        "asset_id": listing.position_id,
        "symbol": holding.symbol,
        "exchange": listing.exchange,
        "asset_class": listing.asset_class,
        "asset_marginable": not listing.is_coin,
        "qty": text(qty),
        "qty_available": text(qty - held if qty > 0 else qty + held),
        "avg_entry_price": text(holding.average_price),
        "side": "long" if qty > 0 else "short",
        "market_value": text(round(value_usd, 6)),
        "cost_basis": text(round(cost_usd, 6)),
        "unrealized_pl": gain,
        "unrealized_plpc": rate,
        "unrealized_intraday_pl": gain,
        "unrealized_intraday_plpc": rate,
        "current_price": text(listing.last),
        "lastday_price": text(listing.last),
        "change_today": "0",
    }
