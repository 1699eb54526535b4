"""Calls to Kalshi: signed, within its two token buckets, and with its errors put into words."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from signoff_server.venues.kalshi.settings import KalshiSettings
from signoff_server.venues.kalshi.signing import ApiKey
from signoff_server.venues.protocol import Refused, Unknown
from signoff_server.venues.remote.lenient import Listed
from signoff_server.venues.remote.throttle import Spaced, Throttle
from signoff_server.venues.remote.wire import Wire, body_of, pages
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

R = TypeVar("R", bound=BaseModel)
P = TypeVar("P", bound=Listed[Any])

CALL_TOKENS, CANCEL_TOKENS, ONE_ORDER_TOKENS = 10, 2, 2
PAGE_SIZE = 1000
BALANCE_EVERY_NS = SECOND_NS  # that route has a limit of its own, apart from the tokens
_PREFIX = "/trade-api/v2"
_LIVE_HOST, _DEMO_HOST = "https://external-api.kalshi.com", "https://external-api.demo.kalshi.co"
# Calls that leave evenly can arrive bunched, so a tenth of each bucket is left alone.
_SHARE_USED = 0.9


def base_url_of(settings: KalshiSettings) -> str:
    host = settings.base_url or (_DEMO_HOST if settings.environment == "demo" else _LIVE_HOST)
    return host.removesuffix(_PREFIX) + _PREFIX


def segment(name: str) -> str:
    """A ticker or an id as one part of a path, so that it cannot name another route."""
    if not name.strip(".") or len(name) > 200 or not name.isprintable():
        raise Refusal(Code.NOT_FOUND, "Kalshi has nothing of that name.")
    return quote(name, safe="")


@dataclass(frozen=True)
class Complaint:
    code: str  # empty if it gave none
    text: str


class Api:
    def __init__(self, settings: KalshiSettings, key: ApiKey | None, clock: Clock) -> None:
        self.key, self.subaccount = key, settings.subaccount
        self._sign = key.sign if key else None
        self._wire = Wire("Kalshi", base_url_of(settings), secrets=[key.key_id] if key else [])
        self._reads, self.writes = (
            Throttle(per_s * _SHARE_USED, burst=per_s * _SHARE_USED)
            for per_s in (settings.read_tokens_per_s, settings.write_tokens_per_s)
        )
        self._balance_reads, self._reading_balance = Spaced(clock, BALANCE_EVERY_NS), asyncio.Lock()

    async def fetch(
        self, path: str, *, tokens: int = CALL_TOKENS, urgent: bool = False, **params: Any
    ) -> httpx.Response:
        return await self._wire.read(
            path, params, throttle=self._reads, cost=tokens, sign=self._sign, urgent=urgent
        )

    async def fetch_balance(self) -> httpx.Response:
        async with self._reading_balance:
            params = {"subaccount": self.subaccount}
            try:
                return await self._wire.read(
                    "/portfolio/balance", params, throttle=self._balance_reads, sign=self._sign
                )
            finally:
                self._balance_reads.restart()

    async def read(self, reply: type[R], path: str, **params: Any) -> R:
        return self.parse(reply, await self.fetch(path, **params))

    async def read_if_any(self, reply: type[R], path: str, **params: Any) -> R | None:
        response = await self.fetch(path, **params)
        return None if response.status_code == httpx.codes.NOT_FOUND else self.parse(reply, response)

    async def read_if_allowed(self, reply: type[R], path: str, **params: Any) -> R | None:
        """For a route that a key tied to a subaccount, or an account held through a broker, may be denied."""
        response = await self.fetch(path, **params)
        is_denied = response.status_code in (httpx.codes.FORBIDDEN, httpx.codes.NOT_FOUND)
        return None if is_denied else self.parse(reply, response)

    def pages(self, reply: type[P], path: str, **params: Any) -> AsyncIterator[P]:
        """Of one of the subaccount's lists."""
        read = partial(self.read, reply, path, limit=PAGE_SIZE, subaccount=self.subaccount, **params)
        return self._follow(read, path)

    def pages_if_allowed(self, reply: type[P], path: str, **params: Any) -> AsyncIterator[P]:
        return self._follow(partial(self.read_if_allowed, reply, path, **params), path)

    async def _follow(self, read: Callable[..., Awaitable[P | None]], path: str) -> AsyncIterator[P]:
        found = pages(f"Kalshi's {path}", lambda at: read(cursor=at), lambda page: page and page.cursor)
        async for page in found:
            if page:
                yield page

    async def write(
        self, method: str, path: str, *, body: str | None = None, params: Mapping[str, Any] | None = None
    ) -> httpx.Response | Refused | Unknown:
        """The caller has taken its turn in `writes`."""
        content = None if body is None else body.encode()
        return await self._wire.write(
            method, path, throttle=self.writes, params=params, content=content, sign=self._sign
        )

    def parse(self, reply: type[R], response: httpx.Response) -> R:
        if not response.is_success:
            is_ours = response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN)
            hint = "The operator should run `signoff doctor`." if is_ours else None
            raise Refusal(Code.VENUE_UNAVAILABLE, self.complaint(response).text, hint=hint)
        return self._wire.parse(reply, response)

    def complaint(self, response: httpx.Response) -> Complaint:
        """Its errors are `{"error": {…}}`, those fields at the top, `{"msg": …}` or `{"error": "…"}`."""
        body = body_of(response)
        error = body.get("error", body) if isinstance(body, dict) else None
        fields = error if isinstance(error, dict) else {"message": error}
        code, message = str(fields.get("code") or ""), fields.get("message") or fields.get("msg")
        if str(message).replace(" ", "_") == code:
            message = None
        said = "; ".join(str(part) for part in (code, message, fields.get("details")) if part)
        quoted = f": {self._wire.quote(said).rstrip('.')}" if said else ""
        return Complaint(code, f"Kalshi answered HTTP {response.status_code}{quoted}.")

    async def close(self) -> None:
        await self._wire.close()
