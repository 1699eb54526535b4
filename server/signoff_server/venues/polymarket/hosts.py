"""Polymarket's hosts, each with its rate limit, and how their answers become rows."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from operator import itemgetter
from typing import Any, TypeVar

import httpx

from signoff_server.venues.polymarket.rows import DataPage, TokenFact
from signoff_server.venues.polymarket.settings import PolymarketSettings
from signoff_server.venues.protocol import Refused, Unknown
from signoff_server.venues.remote.throttle import Throttle
from signoff_server.venues.remote.wire import Wire, body_of, pages
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

T = TypeVar("T")
Params = Mapping[str, Any]

_MOST_PAGES, _TOKENS_PER_CALL = 200, 50
NOT_THERE = (httpx.codes.BAD_REQUEST, httpx.codes.NOT_FOUND)


class Host:
    def __init__(self, name: str, url: str, throttle: Throttle) -> None:
        self.name, self.url, self.throttle = name, url, throttle
        self.wire = Wire(name, url)

    async def read(self, path: str, params: Params | None = None, *, urgent: bool = False) -> httpx.Response:
        """What the account itself needs is `urgent`, so that agents who browse do not hold it up."""
        return await self.wire.read(path, params, throttle=self.throttle, urgent=urgent)

    async def get(self, kind: type[T], path: str, params: Params | None = None, *, urgent: bool = False) -> T:
        return self.parse(kind, await self.read(path, params, urgent=urgent))

    def parse(self, kind: type[T], response: httpx.Response) -> T:
        if not response.is_success:
            raise Refusal(Code.VENUE_UNAVAILABLE, self.complaint(response))
        return self.wire.parse(kind, response)

    def complaint(self, response: httpx.Response) -> str:
        said = error_in(response)
        return f"{self.name} answered HTTP {response.status_code}" + (
            f": {self.wire.quote(said).rstrip('.')}." if said else "."
        )


class Hosts:
    """`base_url` moves all of them, so that a test host is never mixed with a real one by accident."""

    def __init__(self, settings: PolymarketSettings) -> None:
        base_url = settings.base_url
        gamma_url = settings.gamma_url or base_url or "https://gamma-api.polymarket.com"
        data_url = settings.data_url or base_url or "https://data-api.polymarket.com"
        # A burst and ten seconds at the rate stay within the limit for ten seconds.
        self.clob = Host("Polymarket", base_url or "https://clob.polymarket.com", Throttle(100, 300))
        self.gamma = Host("Polymarket's Gamma API", gamma_url, Throttle(20, 100))
        self.data = Host("Polymarket's Data API", data_url, Throttle(10, 50))
        self.site_url = settings.site_url or base_url or "https://polymarket.com"

    async def all_data(
        self, kind: type[DataPage[T]], path: str, params: Params, *, urgent: bool = False
    ) -> list[T]:
        async def read(cursor: str | None) -> tuple[list[T], str | None]:
            page = await self.data.get(kind, path, {**params, "cursor": cursor}, urgent=urgent)
            return page.data, page.pagination.next_cursor

        return await every_page(read)

    async def token_facts(self, tokens: list[str]) -> AsyncIterator[TokenFact]:
        for start in range(0, len(tokens), _TOKENS_PER_CALL):
            params = {"token_id": ",".join(tokens[start : start + _TOKENS_PER_CALL])}
            for fact in (await self.data.get(DataPage[TokenFact], "/v2/tokens", params, urgent=True)).data:
                yield fact

    async def close(self) -> None:
        for host in (self.clob, self.gamma, self.data):
            await host.wire.close()


async def every_page(read: Callable[[str | None], Awaitable[tuple[list[T], str | None]]]) -> list[T]:
    """`read` gives a page's rows and the next cursor."""
    found = pages("a list at Polymarket", read, itemgetter(1), _MOST_PAGES)
    return [row async for rows, _ in found for row in rows]


def answered(sent: httpx.Response | Refused | Unknown) -> httpx.Response:
    """For a write that is safe to try again later."""
    if not isinstance(sent, httpx.Response):
        raise Refusal(Code.VENUE_UNAVAILABLE, sent.reason)
    return sent


def error_in(response: httpx.Response) -> str:
    """Empty when the answer is not Polymarket's own, as with a gateway's HTML page."""
    body = body_of(response)
    said = [body.get(key) for key in ("error", "errorMsg", "error_msg")] if isinstance(body, dict) else []
    return next((text for text in said if text and isinstance(text, str)), "")
