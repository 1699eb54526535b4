"""A simulated Alpaca on loopback, written from its OpenAPI files and recordings, with its bad habits.

`python -m tests.venues.alpaca.stand_in` serves it by the real clock, and prints its table for config.toml.
"""

import argparse
import asyncio
import json
import os
import re
import secrets
import signal
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from email.utils import formatdate
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from signoff_shared.clock import MINUTE_NS, SECOND_NS
from tests.venues.alpaca import openapi
from tests.venues.alpaca.broker import Broker
from tests.venues.alpaca.data_routes import DataRoutes
from tests.venues.alpaca.listings import AAPL, BTC
from tests.venues.alpaca.orders import Rejection
from tests.venues.alpaca.timeline import is_open
from tests.venues.alpaca.trading_routes import PLACE, TradingRoutes
from tests.venues.support import DroppedReply, Loopback


def html_error(status):
    return HTMLResponse("<html><body><h1>Something went wrong</h1></body></html>", status)


@dataclass
class Call:
    host: str  # "trading" or "data"
    route: str  # such as PLACE
    parts: dict  # of the path
    query: object
    body: object
    as_of_ns: int = 0
    status: int = 0  # 0 if a fault answered in its place
    reply: object = None


@dataclass
class _Fault:
    response: object
    times: int
    is_after_acting: bool


class StandIn:
    """`async with StandIn(clock) as alpaca:` serves both hosts.

    With SIGNOFF_VENUE_SPECS set, leaving the block checks every call and reply against the OpenAPI files.
    """

    def __init__(self, clock, cash_usd=10_000, ports=(0, 0)):
        self.clock, self.broker = clock, Broker(clock, cash_usd)
        self.routes = {"trading": TradingRoutes(self.broker), "data": DataRoutes(self.broker)}
        self.hosts = {
            host: Loopback(self._app(host), port) for host, port in zip(self.routes, ports, strict=True)
        }
        self.environment = "demo"  # whose keys the trading host takes
        self.keys = {
            environment: (prefix + secrets.token_hex(9).upper(), secrets.token_hex(20))
            for environment, prefix in (("demo", "PK"), ("live", "AK"))
        }
        self.lag_s = 1  # of every read of the account
        self.lags_s = {}  # by route, in place of `lag_s`
        self.calls_per_minute = 200  # at each host
        self.calls, self.faults = [], {}
        self.answering = asyncio.Event()  # while it is clear, every call hangs
        self.answering.set()
        self._spent = Counter()

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, error_type, *_):
        await self.stop()
        if error_type is None and os.environ.get("SIGNOFF_VENUE_SPECS"):
            for call in self.calls:
                openapi.check(call)

    async def start(self):
        for host in self.hosts.values():
            await host.start()

    async def stop(self):
        await asyncio.gather(*(host.stop() for host in self.hosts.values()))

    def settings(self, folder, key="", **more):
        """An account's table. It writes the secret into `folder`. `key` is "demo" or "live"."""
        key_id, secret = self.keys[key or self.environment]
        file = Path(folder) / f"alpaca-{key_id[:6]}.secret"
        file.touch(0o600)
        file.write_text(secret + "\n")
        urls = {"base_url": self.hosts["trading"].url, "data_url": self.hosts["data"].url}
        table = {"venue": "alpaca", "environment": self.environment, "key_id": key_id}
        # Signoff paces its calls in real time, which a test need not wait for. It still heeds the headers.
        pace = {"calls_per_minute": 100_000, "data_calls_per_minute": 100_000}
        return table | {"secret_key_file": str(file), "trading": True} | urls | pace | more

    def config(self, folder, name="alpaca", **more):
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in self.settings(folder, **more).items())
        return f"[accounts.{name}]\n" + "".join(lines)

    def fail(self, route, response, *, times=1, after_acting=False):
        self.faults[route] = _Fault(response, times, after_acting)

    def drop_replies(self, route=PLACE, times=1):
        self.fail(route, DroppedReply(), times=times, after_acting=True)

    def received(self, route=PLACE):
        return [call for call in self.calls if call.route == route]

    def leave_calls(self, left, host="trading"):
        """Another program has spent all of this minute's budget but `left`."""
        self._spent[host, self.clock() // MINUTE_NS] = self.calls_per_minute - left

    def _app(self, host):
        async def app(scope, receive, send):
            await self._serve(host, scope, receive, send)

        return app

    async def _serve(self, host, scope, receive, send):
        request = Request(scope, receive)
        body = json.loads(await request.body() or "null")
        call = Call(host, *self._match(host, f"{request.method} {scope['path']}"), request.query_params, body)
        self.calls.append(call)
        await self.answering.wait()
        fault = self.faults.get(call.route)
        is_failing = fault is not None and fault.times > 0
        if not is_failing or fault.is_after_acting:
            response = self._answer(call, request.headers)
        if is_failing:
            fault.times -= 1
            response = fault.response
        await response(scope, receive, send)

    def _match(self, host, line):
        for route in self.routes[host].handlers:
            if found := re.fullmatch(route.replace("{", "(?P<").replace("}", ">.+)"), line):
                return route, found.groupdict()
        return line, {}

    def _answer(self, call, headers):
        now_ns = self.broker.now_ns()
        call.as_of_ns = now_ns - round(self.lags_s.get(call.route, self.lag_s) * SECOND_NS)
        minute = now_ns // MINUTE_NS
        self._spent[call.host, minute] += 1
        left = self.calls_per_minute - self._spent[call.host, minute]
        handler = self.routes[call.host].handlers.get(call.route)
        if not self._is_authorized(call, headers):
            call.status, call.reply = 401, {"message": "unauthorized."}
        elif left < 0:
            call.status, call.reply = 429, {"message": "too many requests."}
        elif handler is None:
            call.status, call.reply = 404, {"message": "Not Found"}
        else:
            try:
                call.reply = handler(call, *call.parts.values())
                call.status = 204 if call.reply is None else 200
            except Rejection as rejection:
                call.status = rejection.status
                call.reply = rejection.body if call.host == "trading" else {"message": str(rejection)}
        about = {
            "Date": formatdate(now_ns // SECOND_NS, usegmt=True),
            "X-RateLimit-Limit": str(self.calls_per_minute),
            "X-RateLimit-Remaining": str(max(0, left)),
            "X-RateLimit-Reset": str((minute + 1) * 60),
        }
        return (
            Response(None, 204, about) if call.status == 204 else JSONResponse(call.reply, call.status, about)
        )

    def _is_authorized(self, call, headers):
        key = headers.get("apca-api-key-id"), headers.get("apca-api-secret-key")
        if call.host == "trading":
            return key == self.keys[self.environment]
        return key in self.keys.values() or (key == (None, None) and "/crypto/" in call.route)


async def _serve(port, cash_usd):
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    with tempfile.TemporaryDirectory() as folder:
        async with StandIn(time.time_ns, cash_usd, (port, port and port + 1)) as alpaca:
            alpaca.lag_s = 0.3
            print(f"# A simulated Alpaca. {AAPL} is bid 199.98, ask 200.02; {BTC} is bid 79990, ask 80010.")
            state = "open" if is_open(time.time_ns()) else "shut"
            print(f"# Its stock market keeps New York's hours, and is {state}.")
            print(alpaca.config(folder, calls_per_minute=200, data_calls_per_minute=200), flush=True)
            await stopped.wait()
    print(f"# It received {len(alpaca.calls)} calls, {len(alpaca.received())} of them orders.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--port", type=int, default=0, help="the trading host's; the data host takes the next"
    )
    parser.add_argument("--cash", type=int, default=100_000, help="in dollars")
    arguments = parser.parse_args()
    asyncio.run(_serve(arguments.port, arguments.cash))
