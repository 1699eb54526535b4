"""Nord's HTTP API. Reads need no credential; a write is a signed action, answered by a receipt."""

from collections.abc import AsyncIterator, Awaitable
from itertools import count
from typing import Any, TypeVar

import httpx

from signoff_server.venues.nord import messages
from signoff_server.venues.nord.rows import AccountRow, Paged
from signoff_server.venues.protocol import Refused, Unknown
from signoff_server.venues.remote.throttle import Throttle
from signoff_server.venues.remote.wire import Wire, pages
from signoff_shared.clock import utc
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

T = TypeVar("T")

PAGE_SIZE = 50


def rfc3339(at_ns: int) -> str:
    return f"{utc(max(at_ns, 0)):%Y-%m-%dT%H:%M:%SZ}"


class Api:
    def __init__(self, base_url: str, account_id: int, requests_per_s: int) -> None:
        self.account_id = account_id
        self.throttle = Throttle(requests_per_s, burst=2 * requests_per_s)
        self._wire = Wire("Nord", base_url)
        self._nonces = count(1)

    async def find(self, shape: type[T], path: str, *, urgent: bool = False, **query: object) -> T | None:
        """`None` for what Nord does not have."""
        response = await self._wire.read(path, query, throttle=self.throttle, urgent=urgent)
        if response.status_code == httpx.codes.NOT_FOUND:
            return None
        if not response.is_success:
            raise Refusal(Code.VENUE_UNAVAILABLE, f"Nord answered HTTP {response.status_code} for {path}.")
        return self._wire.parse(shape, response)

    async def get(self, shape: type[T], path: str, *, urgent: bool = False, **query: object) -> T:
        if (found := await self.find(shape, path, urgent=urgent, **query)) is None:
            raise Refusal(Code.VENUE_UNAVAILABLE, f"Nord answered HTTP 404 for {path}.")
        return found

    async def of_account(self, shape: type[T], path: str, *, urgent: bool = False) -> T:
        """For a path that is missing only if the account is."""
        if (found := await self.find(shape, path, urgent=urgent)) is None:
            raise Refusal(
                Code.BAD_SETUP,
                f"Nord has no account {self.account_id}.",
                hint="Check account_id and environment. An account exists from its first deposit.",
            )
        return found

    async def account(self, *, urgent: bool = False) -> AccountRow:
        return await self.of_account(AccountRow, f"/account/{self.account_id}", urgent=urgent)

    async def timestamp_s(self, *, urgent: bool = False) -> int:
        """The engine's own clock, which stands still while its oracle does."""
        return await self.get(int, "/timestamp", urgent=urgent)

    async def last_action_id(self) -> int:
        return await self.get(int, "/action/last-executed-id")

    async def pages(self, shape: type[Paged[T]], path: str, **query: object) -> AsyncIterator[list[T]]:
        def read(start: object) -> Awaitable[Paged[T]]:
            return self.get(shape, path, urgent=False, pageSize=PAGE_SIZE, startInclusive=start, **query)

        async for page in pages(f"Nord's {path}", read, lambda page: page.next_start_inclusive):
            yield page.items

    async def rows(self, shape: type[Paged[T]], path: str, **query: object) -> AsyncIterator[T]:
        async for page in self.pages(shape, path, **query):
            for row in page:
                yield row

    def frame(self, timestamp_s: int, **kind: dict[str, Any]) -> bytes:
        """The nonce keeps two like actions in one second from counting as a duplicate."""
        return messages.frame(timestamp_s, next(self._nonces), **kind)

    async def post(self, framed: bytes, signature: bytes) -> Any | Refused | Unknown:
        """Try once. A receipt may hold a refusal, which comes as HTTP 200 too."""
        response = await self._wire.write(
            "POST",
            "/action",
            throttle=self.throttle,
            content=framed + signature,
            content_type="application/octet-stream",
        )
        if not isinstance(response, httpx.Response):
            return response
        if not response.is_success:
            return Unknown(f"Nord answered HTTP {response.status_code}.")
        receipt = messages.read_receipt(response.content)
        return receipt if receipt and receipt.WhichOneof("kind") else Unknown("Nord's receipt is unreadable.")

    async def close(self) -> None:
        await self._wire.close()
