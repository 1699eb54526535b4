"""The stand-in's routes that need no key: Gamma, the Data API, the CLOB's market data and the site."""

import base64
import json
from decimal import ROUND_FLOOR, Decimal

from starlette.responses import Response

from tests.venues.polymarket.world import STRANGER

PAGE_SIZE = 3  # small, so that lists take several pages


def reply(body, status=200, *, numbers=str, headers=None):
    """The CLOB sends amounts as strings. Gamma and the Data API send them as numbers."""
    return Response(json.dumps(body, default=numbers), status, headers, "application/json")


def error(status, words, **more):
    return reply({"error": words, **more}, status)


def paged(rows, cursor, size):
    """A page, and the cursor of the next. It raises ValueError for a cursor that it did not give."""
    start = int(base64.b64decode(cursor, validate=True)) if cursor else 0
    after = base64.b64encode(str(start + size).encode()).decode()
    return rows[start : start + size], after if start + size < len(rows) else None


def _by_value(position):
    return -position["current_value"]


class PublicRoutes:
    def __init__(self, world):
        self.world = world
        self.is_blocked = False
        self.positions_per_page = PAGE_SIZE

    def public_routes(self):
        return {
            "GET /time": lambda query: reply(self.world.now_s),
            "GET /book": self._book,
            "POST /books": self._books,
            "GET /events/slug/{name}": self._event,
            "GET /v2/activity": self._activity,
            "GET /clob-markets/{name}": self._rules,
            "GET /markets-by-token/{name}": self._home,
            "GET /markets/keyset": self._keyset,
            "GET /public-search": self._search,
            "GET /v2/positions": self._positions,
            "GET /v2/tokens": self._tokens,
            "GET /v2/trades": self._tape,
            "GET /v2/prices-history": self._history,
            "GET /api/geoblock": lambda query: reply(
                {"blocked": self.is_blocked, "country": "US" if self.is_blocked else "ES", "region": ""}
            ),
        }

    def _book(self, query):
        book = self._book_of(query["token_id"])
        return reply(book) if book else error(404, "No orderbook exists for the requested token id")

    def _books(self, body):
        return reply([book for each in reversed(body) if (book := self._book_of(each["token_id"]))])

    def _book_of(self, token):
        market = self.world.market_of(token)
        if market is None or market.closed or not market.active:
            return None
        bids, asks = (
            [{"price": price, "size": size} for price, size in reversed(market.facing(token, side))]
            for side in ("SELL", "BUY")
        )
        book = {"market": market.condition, "asset_id": token, "bids": bids, "asks": asks}
        return book | {"timestamp": "1700000000000", "last_trade_price": market.last_price}

    def _rules(self, query, name):
        market = next((each for each in self.world.markets.values() if each.condition == name), None)
        if market is None or market.closed:
            return error(400, "Invalid condition ID")
        tokens = [
            {"t": token, "o": label} for token, label in zip(market.tokens, market.outcomes, strict=True)
        ]
        body = {"t": tokens, "mts": market.tick, "mos": 5, "tbf": 1000}
        body |= {"nr": True} if market.contract == "neg_risk" else {}
        body |= {"fd": {"r": market.fee[0], "e": market.fee[1], "to": True}} if market.fee else {}
        return reply(body, numbers=float)

    def _home(self, query, name):
        market = self.world.market_of(name)
        return reply({"condition_id": market.condition}) if market else error(404, "market not found")

    def _in_gamma(self):
        return [market for market in self.world.markets.values() if market.in_gamma is not None]

    def _keyset(self, query):
        filters = {
            "closed": [query.get("closed") == "true"],
            "version": query.getlist("version") or ["v1"],
            "conditionId": query.getlist("condition_ids"),
            "slug": query.getlist("slug"),
        }
        rows = [market.gamma_row() for market in self._in_gamma()]
        rows = [row for row in rows if all(row[key] in among for key, among in filters.items() if among)]
        limit = int(query.get("limit", 20))
        try:
            rows, after = paged(rows, query.get("after_cursor"), limit)
        except ValueError:
            return error(422, "invalid cursor")
        if limit > 100:
            return error(422, "invalid limit")
        return reply({"markets": rows} | ({"next_cursor": after} if after else {}), numbers=float)

    def _event(self, query, name):
        rows = [each.gamma_row() for each in self._in_gamma() if each.event.lower().replace(" ", "-") == name]
        return reply({"markets": rows}, numbers=float) if rows else error(404, "slug not found")

    def _search(self, query):
        """Any word will do, and an event comes with all of its markets."""
        events = {}
        for market in self._in_gamma():
            events.setdefault(market.event or market.question, []).append(market.gamma_row())
        found = [
            {"title": title, "markets": rows}
            for title, rows in events.items()
            if any(
                word in f"{title} {[row['question'] for row in rows]}".lower() for word in query["q"].split()
            )
        ]
        size, page = min(int(query["limit_per_type"]), PAGE_SIZE), int(query.get("page", 1))
        body = {"events": found[(page - 1) * size : page * size] or None}
        return reply(body | {"pagination": {"hasMore": len(found) > page * size}}, numbers=float)

    @staticmethod
    def _data_page(rows, query, size=PAGE_SIZE):
        try:
            rows, after = paged(rows, query.get("cursor"), min(int(query.get("limit", 100)), size))
        except ValueError:
            return error(400, "invalid cursor", code="invalid_request")
        return reply(
            {"data": rows, "pagination": {"has_more": bool(after), "next_cursor": after}}, numbers=float
        )

    def _positions(self, query):
        """It hides dust whatever `filter_amount` says."""
        ledger, rows = self.world.shown, list(self.world.lost_bets)
        for token in ledger.paid if query["user"].lower() == self.world.wallet else ():
            market, size = self.world.market_of(token), ledger.shares.get(token, Decimal(0))
            price = market.price_of(token, Decimal("0.62") if market.payout is None else market.payout)
            row = {
                "token_id": token,
                "condition_id": market.condition[:64] if market.contract == "v2" else market.condition,
                "outcome": market.outcomes[market.tokens.index(token)],
                "current_size": size.quantize(Decimal("0.0001"), ROUND_FLOOR),
                "avg_price": ledger.paid[token],
                "current_price": price,
                "current_value": size * price,
                "last_event_at": ledger.touched_s[token],
                "redeemable": market.payout is not None,
            }
            rows += [row | market.in_positions] if market.active and size >= Decimal("0.1") else []
        start_s, conditions = int(query.get("start", 0)), query.get("condition", "").split(",")
        if len(conditions) > 20 or int(query["limit"]) > 1000:
            return error(400, "too many", code="invalid_request")
        if "condition" in query:
            rows = [row for row in rows if row["condition_id"].ljust(66, "0") in conditions]
        rows = sorted((row for row in rows if row["last_event_at"] >= start_s), key=_by_value)
        return self._data_page(rows, query, self.positions_per_page)

    def _activity(self, query):
        kinds = set(query["type"].split(","))
        if query.get("exclude_deposits_withdrawals") != "false":
            kinds -= {"DEPOSIT", "WITHDRAWAL"}
        rows = [row for row in self.world.shown.activity if row["timestamp"] >= int(query["start"])]
        return self._data_page([row for row in reversed(rows) if row["type"] in kinds], query)

    def _tokens(self, query):
        rows = []
        for token in query["token_id"].split(","):
            if (market := self.world.market_of(token)) and market.active:
                final_price = None if market.payout is None else market.price_of(token, market.payout)
                row = {"token_id": token, "resolved": market.payout is not None, "final_price": final_price}
                rows.append(row | {"outcome_index": market.tokens.index(token)})
        return reply({"data": rows}, numbers=float)

    def _tape(self, query):
        rows = [
            {
                "proxy_wallet": STRANGER,
                "token_id": trade["asset_id"],
                "side": trade["side"],
                "size": trade["size"],
                "price": trade["price"] - Decimal("0.000000041"),  # it is worked back from the amounts
                "timestamp": int(trade["match_time"]),
            }
            for trade in reversed(self.world.shown.trades)
            if trade["market"] == query["condition_id"]
        ]
        return self._data_page(rows, query, 1000)

    def _history(self, query):
        """For 20 days, the first outcome has cost 0.50, plus 0.001 for each minute past the hour."""
        now_s, step_s = self.world.now_s, int(query["bucket_seconds"])
        start_s, end_s = int(query.get("start", 1)), int(query.get("end", now_s + 1))
        if start_s <= 0 or ("interval" not in query and end_s - start_s > 15 * 86400):
            return error(400, "invalid window", code="invalid_request")
        first_s = -(-max(start_s, now_s - 20 * 86400) // step_s) * step_s
        market = self.world.market_of(query["token_id"])
        rows = [
            {
                "timestamp": at_s,
                "price": market.price_of(query["token_id"], Decimal(500 + at_s // 60 % 60) / 1000),
                "resolution_seconds": step_s,
            }
            for at_s in range(first_s, min(end_s, now_s + 1), step_s)
        ]
        return self._data_page(rows, query, 2000)
