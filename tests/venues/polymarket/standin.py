"""A Polymarket to test against, written from its specs. One port serves all four of its hosts."""

import asyncio
import base64
import json
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse

from tests.venues.polymarket import proofs
from tests.venues.polymarket.public_routes import PAGE_SIZE, PublicRoutes, error, paged, reply
from tests.venues.polymarket.world import Rejected, World
from tests.venues.support import DroppedReply

# Made up for these tests, and public: never fund it.
PRIVATE_KEY = "0x" + "5ec2e7ab" * 8
OWNER = "0xbdd996466607319f13a40c10072ce5c66bbdefb7"
WALLETS = {  # as the official SDK derives them; their order is that of the signature types
    "key": OWNER,
    "proxy": "0x3a099f94d7fea2bd2510eb05d0b7283fa7678b44",
    "safe": "0xda584109bac3db204eec313c33cdc93b000d5132",
    "deposit": "0x01a0a3d201c332d9b9c91d744f3e7355d33322b8",
}
CREDENTIALS = {
    "apiKey": "a91ce000-7e57-4000-8000-00000000cafe",
    "secret": base64.urlsafe_b64encode(b"\xfb\xff a made-up secret of 32 bytes.").decode(),
    "passphrase": "made-up-passphrase-5f3a",
}
SECRETS = [PRIVATE_KEY[2:], *CREDENTIALS.values()]


def html(status):
    return HTMLResponse(f"<html><title>{status}</title><body>cloudflare</body></html>", status)


async def silence(scope, receive, send):
    """An answer that never comes."""
    await asyncio.Event().wait()


@dataclass
class Call:
    route: str
    query: QueryParams
    body: object


class StandIn(PublicRoutes):
    def __init__(self, clock, wallet_type="deposit"):
        super().__init__(World(clock, WALLETS[wallet_type], CREDENTIALS["apiKey"]))
        self.signature_type = list(WALLETS).index(wallet_type)
        self.calls = []
        self.has_credentials = True
        self.allowance = 2**256 - 1
        self.is_closed_only = False
        self.stale_shares = {}  # by token: the CLOB's copy, until it is asked to update it
        self.drops_every_reply = False
        self.forgets = ()  # the statuses of the orders that a look-up does not find
        self.before = {}  # by route: what happens at the venue just before a call arrives
        self.beat_id, self.beat_at_s = None, None
        self._faults = defaultdict(list)
        self._public = self.public_routes() | {"GET /auth/derive-api-key": None, "POST /auth/api-key": None}
        self._private = {
            "POST /order": self._place,
            "DELETE /order": self._cancel,
            "DELETE /orders": self._cancel_many,
            "GET /data/order/{name}": self._order,
            "GET /data/orders": self._orders,
            "GET /data/trades": self._trades,
            "GET /balance-allowance": self._balance,
            "GET /balance-allowance/update": self._update_balance,
            "GET /auth/ban-status/closed-only": self._standing,
            "POST /v1/heartbeats": self._heartbeat,
        }

    def answer_next(self, route, response, *, after_acting=False, times=1):
        assert route in self._public | self._private
        self._faults[route] += [(response, after_acting)] * times

    def end_faults(self):
        self._faults.clear()
        self.drops_every_reply = False
        self.world.catch_up()

    def bodies(self, route="POST /order"):
        return [call.body for call in self.calls if call.route == route]

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        body, route, names = await request.body(), f"{request.method} {request.url.path}", []
        if (general := route.rpartition("/")[0] + "/{name}") in self._public | self._private:
            route, names = general, [route.rpartition("/")[2]]
        self.calls.append(call := Call(route, request.query_params, json.loads(body or "null")))
        self._run_timers()
        self.before.pop(route, lambda: None)()
        response, acts = self._faults[route].pop(0) if self._faults[route] else (None, True)
        answer = self._answer(request, body, call, names) if acts else None
        if route == "POST /order" and self.drops_every_reply:
            response = DroppedReply()
        await (response or answer)(scope, receive, send)

    def _answer(self, request, body, call, names):
        if call.route in ("GET /auth/derive-api-key", "POST /auth/api-key"):
            return self._log_in(request)
        if call.route in self._public:
            return self._public[call.route](call.body or call.query, *names)
        if call.route not in self._private:
            return html(404)
        headers = request.headers
        signed = (headers["POLY_TIMESTAMP"], request.method, request.url.path, body)
        is_proven = (
            self.has_credentials
            and self._is_timely(headers)
            and headers["POLY_ADDRESS"].lower() == OWNER
            and headers["POLY_API_KEY"] == CREDENTIALS["apiKey"]
            and headers["POLY_PASSPHRASE"] == CREDENTIALS["passphrase"]
            and headers["POLY_SIGNATURE"] == proofs.request_signature(CREDENTIALS["secret"], *signed)
        )
        if not is_proven:
            return error(401, "Unauthorized/Invalid api key")
        return self._private[call.route](call.body or call.query, *names)

    def _is_timely(self, headers):
        return abs(int(headers["POLY_TIMESTAMP"]) - self.world.now_s) <= 60

    def _run_timers(self):
        self.world.expire()
        if self.beat_id and self.world.now_s > self.beat_at_s + 10:
            self.beat_id = None
            for order in self.world.live_orders():
                order["status"] = "CANCELED"

    def _log_in(self, request):
        headers = request.headers
        if (
            not self._is_timely(headers)
            or not proofs.login_signer(headers) == headers["POLY_ADDRESS"].lower() == OWNER
        ):
            return error(401, "Invalid L1 Request headers")
        if self.has_credentials != (request.method == "GET"):
            return error(
                400, "Could not derive api key!" if request.method == "GET" else "Could not create api key"
            )
        self.has_credentials = True
        return reply(CREDENTIALS)

    def _place(self, body):
        order, world = body["order"], self.world
        numbers = {name for name, value in order.items() if not isinstance(value, str)}
        if numbers != {"salt", "signatureType"} or not 0 <= order["salt"] < 2**53:
            return error(400, "Invalid order payload")
        if body["owner"] != CREDENTIALS["apiKey"]:
            return error(400, "the order owner has to be the owner of the API KEY")
        if (order["maker"].lower(), order["signatureType"]) != (world.wallet, self.signature_type):
            return error(400, "maker address not allowed, please use the deposit wallet flow")
        order_id, signer = proofs.order_hash_and_signer(order, world.market_of(order["tokenId"]).contract)
        if signer != OWNER or order["signer"].lower() != (
            world.wallet if self.signature_type == 3 else OWNER
        ):
            return error(400, "invalid signature")
        amounts = (Decimal(order[name]) / 10**6 for name in ("makerAmount", "takerAmount"))
        flags = {"post_only": body.get("postOnly", False), "expiration": int(order["expiration"])}
        answer = {"success": True, "errorMsg": "", "orderID": order_id, "status": ""}
        answer |= {"makingAmount": "", "takingAmount": ""}
        try:
            row, taken = world.place(
                order_id, order["tokenId"], order["side"], *amounts, body["orderType"], **flags
            )
        except Rejected as no:
            return reply(answer | {"errorMsg": no.words}) if no.inside_200 else error(400, no.words)
        if not taken:
            return reply(answer | {"status": row["status"].lower()})
        moved = [round(sum(price * size for price, size in taken), 6), row["size_matched"]]
        making, taking = moved if order["side"] == "BUY" else moved[::-1]
        return reply(answer | {"status": "matched", "makingAmount": making, "takingAmount": taking})

    def _cancel(self, body):
        return self._cancel_many([body["orderID"]])

    def _cancel_many(self, body):
        canceled, left = [], {}
        for order_id in body:
            order = self.world.ledger.orders.get(order_id, {"status": None})
            if order["status"] == "LIVE":
                order["status"] = "CANCELED"
                canceled.append(order_id)
            else:
                is_delayed = order["status"] == "DELAYED"
                left[order_id] = "order is delayed" if is_delayed else "Order not found or already canceled"
        return reply({"canceled": canceled, "not_canceled": left})

    def _order(self, query, order_id):
        order = self.world.shown.orders.get(order_id)
        if order is None:
            return error(404, "Order not found")
        return reply(None if order["status"] in self.forgets else order)

    def _orders(self, query):
        orders = [row for row in self.world.shown.orders.values() if query.get("id", row["id"]) == row["id"]]
        return self._page([row for row in orders if row["status"] == "LIVE"], query)

    def _trades(self, query):
        rows = [
            {name: value for name, value in trade.items() if name != "_moved"}
            for trade in reversed(self.world.shown.trades)
            if query.get("market", trade["market"]) == trade["market"]
            and int(trade["match_time"]) > int(query.get("after", 0))
        ]
        return self._page(rows, query)

    @staticmethod
    def _page(rows, query):
        rows, after = paged(rows, query.get("next_cursor"), PAGE_SIZE)
        return reply({"limit": PAGE_SIZE, "count": len(rows), "next_cursor": after or "LTE=", "data": rows})

    def _balance(self, query):
        if query["asset_type"] != "COLLATERAL":
            market = self.world.market_of(token := query["token_id"])
            if query["asset_type"] != ("CONDITIONAL-V2" if market.contract == "v2" else "CONDITIONAL"):
                return error(400, "Invalid asset type")
            count = self.stale_shares.get(token, self.world.shown.shares.get(token, 0))
            return reply({"balance": str(int(count * 10**6)), "allowances": None})
        cash = self.world.shown.cash if int(query.get("signature_type", 0)) == self.signature_type else 0
        allowances = {address: str(self.allowance) for _, address in proofs.CONTRACTS.values()}
        return reply({"balance": str(int(cash * 10**6)), "allowances": allowances})

    def _update_balance(self, query):
        self.stale_shares.pop(query["token_id"], None)
        return reply(None)

    def _standing(self, query):
        return reply({"closed_only": True}) if self.is_closed_only else error(404, "not found")

    def _heartbeat(self, body):
        if body["heartbeat_id"] != (self.beat_id or ""):
            return reply({"error_msg": "Invalid Heartbeat ID", "heartbeat_id": self.beat_id or ""}, 400)
        self.beat_id, self.beat_at_s = f"beat-{len(self.calls)}", self.world.now_s
        return reply({"heartbeat_id": self.beat_id})
