"""A simulated Kalshi on loopback, written from its OpenAPI file and guides, with its bad habits.

`python -m tests.venues.kalshi.stand_in` serves it unthrottled, and prints its table for config.toml.
"""

import argparse
import asyncio
import json
import signal
import tempfile
import time
from base64 import b64decode
from dataclasses import dataclass
from email.utils import formatdate
from pathlib import Path
from urllib.parse import unquote
from uuid import uuid4

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ed25519, padding, rsa
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse

from signoff_shared.clock import MILLISECOND_NS, SECOND_NS
from tests.venues.kalshi.exchange import Exchange, Rejection
from tests.venues.kalshi.listings import FED
from tests.venues.kalshi.routes import ROUTES, Routes
from tests.venues.support import DroppedReply, Loopback

PREFIX = "/trade-api/v2"
PLACE = "POST /portfolio/events/orders"
CANCEL = "DELETE /portfolio/events/orders/{order_id}"
CANCEL_BATCH = "DELETE /portfolio/events/orders/batched"
DECREASE = "POST /portfolio/events/orders/{order_id}/decrease"
BALANCE = "GET /portfolio/balance"
UNTHROTTLED = {"read_tokens_per_s": 10**9, "write_tokens_per_s": 10**9}
_PRIVATE = ("/portfolio", "/api_keys", "/account", "/markets/orderbooks")
_COSTS = {CANCEL: 2, "GET /portfolio/orders/{order_id}": 2}


def html_error(status):
    return HTMLResponse("<html><body><h1>Something went wrong</h1></body></html>", status)


def too_many_requests():
    return JSONResponse({"error": "too many requests"}, 429)


def pem_of(key, passphrase=None):
    lock = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    is_rsa = isinstance(key, rsa.RSAPrivateKey)  # Kalshi hands those out as BEGIN RSA PRIVATE KEY
    form = serialization.PrivateFormat.TraditionalOpenSSL if is_rsa else serialization.PrivateFormat.PKCS8
    return key.private_bytes(serialization.Encoding.PEM, form, lock).decode()


@dataclass
class Call:
    route: str  # such as PLACE
    query: object
    body: object
    is_signed: bool
    status: int = 0
    reply: object = None


@dataclass
class _Fault:
    response: object
    times: int
    is_after_acting: bool


class StandIn:
    def __init__(self, clock, key=None, cash_usd=1000):
        self.exchange = Exchange(clock, cash_usd)
        self.routes = Routes(self.exchange)
        self.key = key or ed25519.Ed25519PrivateKey.generate()
        self.key_id = self.routes.key_id = str(uuid4())
        self.calls, self.faults = [], {}
        self.tokens_per_s = None  # or one figure for each of "read" and "write"
        self.limits_balance = False  # to one read a second, with no burst
        self.answering = asyncio.Event()  # while it is clear, every call hangs
        self.answering.set()
        self._buckets, self._balance_read_ns = {}, 0

    def settings(self, url, folder, **more):
        """An account's table. It writes the key into `folder`."""
        file = Path(folder) / f"kalshi-{self.key_id[:4]}.pem"
        file.touch(0o600)
        file.write_text(pem_of(self.key))
        table = {"venue": "kalshi", "environment": "demo", "base_url": url + PREFIX, "key_id": self.key_id}
        return table | {"private_key_file": str(file), "trading": True} | UNTHROTTLED | more

    def config(self, url, folder, name="kalshi", **more):
        table = self.settings(url, folder, **more)
        return f"[accounts.{name}]\n" + "".join(
            f"{key} = {json.dumps(value)}\n" for key, value in table.items()
        )

    def fail(self, route, response, *, times=1, after_acting=False):
        self.faults[route] = _Fault(response, times, after_acting)

    def drop_replies(self, route=PLACE, times=1):
        self.fail(route, DroppedReply(), times=times, after_acting=True)

    def received(self, route=PLACE):
        return [call for call in self.calls if call.route == route]

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        content = await request.body()
        raw_path = scope["raw_path"].decode()
        route, handler, parts = self._match(request.method, raw_path)
        call = Call(
            route, request.query_params, json.loads(content or "null"), "kalshi-access-key" in request.headers
        )
        self.calls.append(call)
        await self.answering.wait()
        fault = self.faults.get(route)
        is_failing = fault is not None and fault.times > 0
        if not is_failing or fault.is_after_acting:
            response = self._answer(request, raw_path, call, handler, parts)
            response.headers["Date"] = formatdate(self.exchange.clock() // SECOND_NS, usegmt=True)
        if is_failing:
            fault.times -= 1
            response = fault.response
        await response(scope, receive, send)

    def _match(self, method, raw_path):
        for verb, template, pattern, handler in ROUTES:
            found = raw_path.startswith(PREFIX) and pattern.fullmatch(raw_path.removeprefix(PREFIX))
            if verb == method and found:
                return f"{method} {template}", handler, [unquote(part) for part in found.groups()]
        return f"{method} {raw_path}", None, []

    def _answer(self, request, raw_path, call, handler, parts):
        self.exchange.expire()
        try:
            if handler is None:
                raise Rejection(404, "not_found")
            if call.is_signed or call.route.partition(" ")[2].startswith(_PRIVATE):
                self._authenticate(request, raw_path)
            if not self._has_tokens(call.route, call.body):
                call.status = 429
                return too_many_requests()
            call.reply = handler(self.routes, call.query, call.body, *parts)
            call.status = 201 if call.route == PLACE else 200
        except Rejection as rejection:
            call.status, call.reply = rejection.status, rejection.body
        return JSONResponse(call.reply, call.status)

    def _authenticate(self, request, raw_path):
        key_id, at_ms, signature = (
            request.headers.get(f"kalshi-access-{name}", "") for name in ("key", "timestamp", "signature")
        )
        if key_id != self.key_id:
            raise Rejection(401, "authentication_error", "NOT_FOUND")
        if abs(int(at_ms) * MILLISECOND_NS - self.exchange.clock()) > 10 * SECOND_NS:
            raise Rejection(401, "header_timestamp_expired")
        scheme = (padding.PSS(padding.MGF1(hashes.SHA256()), salt_length=32), hashes.SHA256())
        try:
            self.key.public_key().verify(
                b64decode(signature, validate=True),
                (at_ms + request.method + raw_path).encode(),
                *(scheme if isinstance(self.key, rsa.RSAPrivateKey) else ()),
            )
        except InvalidSignature:
            raise Rejection(401, "authentication_error", "INCORRECT_API_KEY_SIGNATURE") from None
        if request.method != "GET" and not {"write", "write::trade"} & set(self.routes.scopes):
            raise Rejection(403, "permission_denied")

    def _has_tokens(self, route, body):
        if route == BALANCE:
            last_ns, self._balance_read_ns = self._balance_read_ns, self.exchange.clock()
            return not self.limits_balance or self._balance_read_ns - last_ns >= SECOND_NS
        if self.tokens_per_s is None:
            return True
        kind, now_s = "read" if route.startswith("GET") else "write", time.monotonic()
        rate = self.tokens_per_s[kind]
        cost = _COSTS[CANCEL] * len(body["orders"]) if route == CANCEL_BATCH else _COSTS.get(route, 10)
        tokens, at_s = self._buckets.get(kind, (rate, now_s))
        tokens = min(rate, tokens + (now_s - at_s) * rate)
        self._buckets[kind] = (tokens - cost if tokens >= cost else tokens, now_s)
        return tokens >= cost


async def _serve(port, is_rsa):
    key = rsa.generate_private_key(65537, 2048) if is_rsa else None
    stand_in, stopped = StandIn(time.time_ns, key, cash_usd=10**7), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    with tempfile.TemporaryDirectory() as folder:
        async with Loopback(stand_in, port) as served:
            print(f"# A simulated Kalshi. {FED} is bid 0.61, ask 0.63.")
            print(stand_in.config(served.url, folder), flush=True)  # it ends with an empty line
            await stopped.wait()
    print(f"# It received {len(stand_in.calls)} calls, {len(stand_in.received())} of them orders.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--rsa", action="store_true", help="an RSA key, in place of an Ed25519 one")
    arguments = parser.parse_args()
    asyncio.run(_serve(arguments.port, arguments.rsa))
