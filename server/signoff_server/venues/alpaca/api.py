"""Calls to Alpaca's two hosts, each within its own rate limit, and their errors in words."""

from typing import Any, TypeVar
from urllib.parse import quote

import httpx

from signoff_server.venues.alpaca.keys import ApiKey, key_refusal
from signoff_server.venues.alpaca.rate_limit import RateLimit
from signoff_server.venues.alpaca.settings import AlpacaSettings
from signoff_server.venues.protocol import Refused, Unknown
from signoff_server.venues.remote.wire import Wire, body_of
from signoff_shared.clock import SECOND_NS, Clock, utc
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

T = TypeVar("T")

READ_LAG_NS = 5 * SECOND_NS  # Alpaca gives no bound. A lag of 0.3 s has been recorded.


def segment(name: str) -> str:
    """A symbol or an id as one part of a path, so that it cannot name another route."""
    if not name.strip(".") or len(name) > 200 or not name.isprintable():
        raise Refusal(Code.NOT_FOUND, "Alpaca has nothing of that name.")
    return quote(name, safe="")


def timestamp(at_ns: int) -> str:
    """As Alpaca's filters take it: in whole seconds, rounded down."""
    return f"{utc(max(at_ns, 0)):%Y-%m-%dT%H:%M:%SZ}"


class Host:
    """No redirect is followed, since the secret would go with it."""

    def __init__(self, url: str, per_minute: int, key: ApiKey, if_denied: Refusal, clock: Clock) -> None:
        self.limit = RateLimit(per_minute, clock)
        self._wire = Wire("Alpaca", url, secrets=[key.secret])
        self._sign, self._if_denied = key.sign, if_denied

    async def fetch(self, path: str, *, urgent: bool = False, **params: Any) -> httpx.Response:
        return await self._wire.read(path, params, throttle=self.limit, sign=self._sign, urgent=urgent)

    async def read(self, reply: type[T], path: str, **params: Any) -> T:
        return self.parse(reply, await self.fetch(path, **params))

    async def read_if_any(self, reply: type[T], path: str, **params: Any) -> T | None:
        response = await self.fetch(path, **params)
        return None if response.status_code == httpx.codes.NOT_FOUND else self.parse(reply, response)

    async def write(self, method: str, path: str, body: str = "") -> httpx.Response | Refused | Unknown:
        """The caller has taken its turn in `limit`."""
        content = body.encode() or None
        return await self._wire.write(method, path, throttle=self.limit, content=content, sign=self._sign)

    def parse(self, reply: type[T], response: httpx.Response) -> T:
        if self.denies_key(response):
            raise Refusal(Code.VENUE_UNAVAILABLE, self._if_denied.cause, hint=self._if_denied.hint)
        if not response.is_success:
            raise Refusal(Code.VENUE_UNAVAILABLE, self.complaint(response))
        return self._wire.parse(reply, response)

    def denies_key(self, response: httpx.Response) -> bool:
        """A 403 that gives a reason is about something else, such as buying power or a subscription."""
        is_bare = self.message(response).lower() in ("forbidden", "access key verification failed")
        status = response.status_code
        return status == httpx.codes.UNAUTHORIZED or (status == httpx.codes.FORBIDDEN and is_bare)

    def message(self, response: httpx.Response) -> str:
        """Of an error. Its `code` says little: one stands for many causes, and one cause has had two."""
        body = None if response.is_success else body_of(response)
        return self.quote(body.get("message") or "").rstrip(".") if isinstance(body, dict) else ""

    def complaint(self, response: httpx.Response) -> str:
        if self.denies_key(response):
            return self._if_denied.cause
        if response.is_redirect:
            return f"Alpaca answered HTTP {response.status_code}, a redirect, which Signoff never follows."
        message = self.message(response)
        return f"Alpaca answered HTTP {response.status_code}{f': {message}' if message else ''}."

    def quote(self, text: object) -> str:
        return self._wire.quote(text)

    async def close(self) -> None:
        await self._wire.close()


class Api:
    def __init__(self, settings: AlpacaSettings, key: ApiKey, clock: Clock) -> None:
        if_denied = key_refusal(settings)
        self.trading = Host(settings.trading_host, settings.calls_per_minute, key, if_denied, clock)
        self.data = Host(settings.data_host, settings.data_calls_per_minute, key, if_denied, clock)

    async def close(self) -> None:
        await self.trading.close()
        await self.data.close()
