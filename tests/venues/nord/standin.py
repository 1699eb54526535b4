"""Nord's HTTP API over the engine, with its habits: doubles, ids as strings, and a history that lags."""

from base64 import b64encode
from collections import Counter
from copy import deepcopy
from datetime import UTC, datetime, timedelta

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.support.rig import ManualClock
from tests.venues.nord.engine import (
    ACCOUNT,
    BID,
    BTC,
    ETH,
    FIRST_ACCOUNT,
    HALTED,
    SOL_RFQ,
    Engine,
    decode,
    take_varint,
)
from tests.venues.nord.wallet import FEE_RATES, Wallet
from tests.venues.support import DroppedReply

# Each one's symbol, price and size decimals, mode and regime.
MARKETS = {
    BTC: ("BTCUSD", 1, 5, "clob", "normal"),
    ETH: ("ETHUSD", 2, 4, "clob", "normal"),
    SOL_RFQ: ("SOLUSD", 2, 2, "rfq", "normal"),
    HALTED: ("OLDUSD", 4, 0, "clob", "frozen"),
}
PAGE = 2  # the most that it gives at once, so that paging is always at work
_EPOCH = datetime.fromtimestamp(0, UTC)


def base58(raw):
    alphabet, number = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz", int.from_bytes(raw)
    digits = "".join(alphabet[number // 58**place % 58] for place in range(100, -1, -1)).lstrip("1")
    return "1" * (len(raw) - len(raw.lstrip(b"\0"))) + digits


def iso(at_ns):
    return (_EPOCH + timedelta(microseconds=at_ns // 1000)).isoformat().replace("+00:00", "Z")


def price_of(market, raw):
    return raw * 10.0 ** -MARKETS[market][1]  # with the noise of a product: 0.30000000000000004


def size_of(market, raw):
    return raw * 10.0 ** -MARKETS[market][2]


def side_of(order):
    return "bid" if order.side == BID else "ask"


class StandIn:
    def __init__(self, wallet, clock=None):
        self.clock = clock or ManualClock()
        self.engine = Engine(self.clock, wallet.public_key().public_bytes_raw())
        self.next_reply = None  # in place of the next order's receipt
        self.loses_next_order = False  # on its way in
        self.logs_signatures, self.is_from_inclusive = (
            True,
            False,
        )  # the spec; N1's MCP server has the opposite
        self.missing_actions, self.overrides, self.answers = set(), {}, []
        self.index_price, self.sampled_at_ns = 100.0, self.clock()
        self.wallet, self.rewrites = Wallet(self), {}  # by route: from its body to another
        self._lagging = None
        reads = {
            "/timestamp": lambda _: self.engine.now_s,
            "/info": self._info,
            "/market/{id:int}/live": self._live,
            "/market/{id:int}/orderbook": self._orderbook,
            "/market/{id:int}/fees/{role}/{account:int}": self._fee,
            "/user/{pubkey}": self._user,
            "/account/{id:int}": self._account,
            "/account/{id:int}/pubkey": lambda _, id: base58(self.engine.wallet) if id == ACCOUNT else None,
            "/account/{id:int}/orders": self._history_page,
            "/account/{id:int}/history/{kind}": self._payments,
            "/order/{id:int}": lambda _, id: next(
                (self._past(o) for o in self.history.orders if o.id == id), None
            ),
            "/trades": self._trades,
            "/tv/history": self._bars,
            "/action/last-executed-id": lambda _: len(self.engine.log) - 1,
            "/action": self._actions,
        }
        routes = [Route(path, self._reader(path, read)) for path, read in reads.items()]
        self.app = Starlette(routes=[*routes, Route("/action", self._post, methods=["POST"])])

    @property
    def history(self):
        return self._lagging or self.engine

    def lag(self):
        """Orders, trades and the log stay as they now are. The account and the books go on."""
        self._lagging = Engine(self.clock, self.engine.wallet)
        self._lagging.orders, self._lagging.trades, self._lagging.log = deepcopy(
            (self.engine.orders, self.engine.trades, self.engine.log)
        )

    def catch_up(self):
        self._lagging = None

    def drop_next_reply(self):
        self.next_reply = DroppedReply()

    def _reader(self, path, read):
        async def endpoint(request):
            if request.url.path in self.overrides:
                return self.overrides[request.url.path]
            body = read(request.query_params, **request.path_params)
            if isinstance(body, Response):
                return body
            self.answers.append((path, body))
            body = self.rewrites.get(path, lambda same: same)(deepcopy(body))
            return JSONResponse(body, 404 if body is None else 200)

        return endpoint

    async def _post(self, request):
        if request.headers["content-type"] != "application/octet-stream":
            return JSONResponse({"expected": "application/octet-stream"}, 415)
        body = await request.body()
        length, rest = take_varint(body)
        is_order = 7 in decode(rest[:length])
        if is_order and self.loses_next_order:
            self.loses_next_order = False
            return Response("<html>Bad gateway</html>", 502)
        reply = Response(self.engine.execute(body), media_type="application/octet-stream")
        if is_order and self.next_reply:
            reply, self.next_reply = self.next_reply, None
        return reply

    def _info(self, _):
        names = ("symbol", "priceDecimals", "sizeDecimals", "mode", "regime")
        alike = {"baseTokenId": 0, "quoteTokenId": 0, "imf": 0.05, "mmf": 0.025, "cmf": 0.03}
        markets = [
            {"marketId": id_, **dict(zip(names, row, strict=True)), **alike} for id_, row in MARKETS.items()
        ]
        token = {"tokenId": 0, "symbol": "USDC", "decimals": 6, "mintAddr": "1" * 32, "weightBps": 10_000}
        return {"markets": markets, "tokens": [token]}

    def _live(self, _, id):
        sample = {"sampledBidPrice": 99, "sampledAskPrice": 102, "indexPriceAtSampleTime": 100}
        rfq = {"physicalTime": iso(self.sampled_at_ns), **sample} if id == SOL_RFQ else None
        return {"indexPrice": self.index_price, "frozen": id in self.engine.frozen, "rfq": rfq}

    def _orderbook(self, _, id):
        book = {"updateId": len(self.engine.log)}
        for side, name in enumerate(("asks", "bids")):
            sizes = Counter()
            for order in self.engine.resting(market=id, side=side):
                sizes[order.price] += order.size - order.filled
            book[name] = [[price_of(id, price), size_of(id, size)] for price, size in sizes.items()]
            book[f"{name}Summary"] = {"sum": size_of(id, sizes.total()), "count": len(sizes)}
        return book

    def _fee(self, _, id, role, account):
        return -FEE_RATES[role] if account == ACCOUNT else None

    def _user(self, _, pubkey):
        sessions = {
            str(id_): {"pubkey": base58(key), "expiry": iso(expires_s * 10**9)}
            for id_, (key, expires_s) in self.engine.sessions.items()
        }
        user = {"accountIds": [FIRST_ACCOUNT, ACCOUNT], "sessions": sessions}
        return user if pubkey == base58(self.engine.wallet) else None

    def _account(self, _, id):
        resting, held = self.engine.resting(account=id), self.wallet.caught_up().held
        positions = [
            {"marketId": market, "openOrders": 0, "actionId": 1, "perp": None}
            for market in sorted({*held, *(order.market for order in resting)})
        ]
        for row in (row for row in positions if row["marketId"] in held):
            position = held[row["marketId"]]
            row["perp"] = {
                **{"baseSize": abs(position.size), "isLong": position.size > 0, "price": position.price},
                **{
                    "updatedFundingRateIndex": 0.1,
                    "fundingPaymentPnl": position.funding,
                    "sizePricePnl": 0.25,
                },
            }
        orders = [
            {
                "orderId": str(order.id),
                "marketId": order.market,
                "side": side_of(order),
                "size": size_of(order.market, order.size - order.filled),
                "price": price_of(order.market, order.price),
                "originalOrderSize": size_of(order.market, order.size),
                "clientOrderId": order.client_id,
            }
            for order in resting
        ]
        balances = [
            {"tokenId": 0, "token": "USDC", "amount": self.wallet.usdc},
            {"tokenId": 1, "token": "SOL", "amount": self.wallet.sol},
        ]
        margins = {
            "omf": 1200,
            "mf": 1210,
            "imf": 4.5,
            "cmf": 3,
            "mmf": 2,
            "pon": 90,
            "pn": 90,
            "bankruptcy": False,
        }
        account = {
            "updateId": 1,
            "orders": orders,
            "positions": positions,
            "balances": balances,
            "margins": margins,
        }
        return account if id == ACCOUNT else None

    def _past(self, order):
        return {
            **dict.fromkeys(["addedAt", "updatedAt"], iso(order.at_ns)),
            **{"tradeId": "0", "updateActionId": "0", "isReduceOnly": False, "placementOrigin": "User"},
            **{"marketSymbol": MARKETS[order.market][0], "tokenSymbol": "USDC", "marketMode": "clob"},
            "traderId": order.account,
            "marketId": order.market,
            "orderId": str(order.id),
            "side": side_of(order),
            "fillMode": ("Limit", "PostOnly", "ImmediateOrCancel", "FillOrKill")[order.mode],
            "placedPrice": price_of(order.market, order.price),
            "placedSize": size_of(order.market, order.size),
            "filledSize": size_of(order.market, order.filled) or None,
            "finalizationReason": order.reason,
            "clientOrderId": None if order.client_id is None else str(order.client_id),
        }

    def _history_page(self, query, id):
        return _page(
            query, [self._past(order) for order in self.history.orders if order.account == id], "orderId"
        )

    def _payments(self, query, id, kind):
        since = datetime.fromisoformat(query["since"])
        rows = [row | {"time": iso(at_ns)} for at_ns, row in self.wallet.history[kind]]
        return _page(query, [row for row in rows if datetime.fromisoformat(row["time"]) >= since], "actionId")

    def trades_of_account(self):
        """Each one's market, signed size, price and role."""
        return [
            (
                order.market,
                size_of(order.market, trade.size if order.side == BID else -trade.size),
                price_of(order.market, trade.maker.price),
                role,
            )
            for trade in self.engine.trades
            for role, order in (("taker", trade.taker), ("maker", trade.maker))
            if order.account == ACCOUNT
        ]

    def _trades(self, query):
        rows = [
            {
                "time": iso(trade.at_ns),
                "actionId": str(trade.action_id),
                "tradeId": str(trade.id),
                "takerId": trade.taker.account,
                "takerSide": side_of(trade.taker),
                "makerId": trade.maker.account,
                "marketId": trade.maker.market,
                "orderId": str(trade.maker.id),
                "price": price_of(trade.maker.market, trade.maker.price),
                "baseSize": size_of(trade.maker.market, trade.size),
            }
            for trade in self.history.trades
        ]
        ends = query.get("since", iso(0)), query.get("until", iso(self.clock()))
        since, until = map(datetime.fromisoformat, ends)
        rows = [row for row in rows if since <= datetime.fromisoformat(row["time"]) <= until]
        for role in {"takerId", "makerId", "marketId"} & set(query):
            rows = [row for row in rows if row[role] == int(query[role])]
        return _page(query, rows, "tradeId")

    def _bars(self, query):
        """Made up: each bar opens at 100, and closes at 100 and its number of the day."""
        bar_s = 86_400 if query["resolution"] == "1D" else 60 * int(query["resolution"])
        starts = list(range(-(-int(query["from"]) // bar_s) * bar_s, int(query["to"]), bar_s))
        if not starts or query["symbol"] != "BTCUSD":
            return {"s": "no_data"}
        opens, closes = [100.0] * len(starts), [100.0 + at_s % 86_400 // bar_s for at_s in starts]
        return {"s": "ok", "t": starts, "o": opens, "h": closes, "l": opens, "c": closes, "v": opens}

    def _actions(self, query):
        first, last = int(query["from"]) + (not self.is_from_inclusive), int(query["to"])
        if last - first >= 50:
            return JSONResponse({"requested": last - first + 1, "maximal": 50}, 400)
        return [
            {
                "actionId": id_,
                "physicalTime": iso(at_ns),
                "payload": b64encode(framed + signature * self.logs_signatures).decode(),
            }
            for id_, (at_ns, framed, signature) in enumerate(self.history.log)
            if first <= id_ <= last and id_ not in self.missing_actions
        ]


def _page(query, rows, key):
    """Newest first."""
    rows = [row for row in reversed(rows) if int(row[key]) <= int(query.get("startInclusive", 2**64))]
    return {"items": rows[:PAGE], "nextStartInclusive": rows[PAGE][key] if len(rows) > PAGE else None}
