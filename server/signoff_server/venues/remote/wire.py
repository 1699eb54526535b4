"""HTTP to a venue. A read is throttled and retried; a write is tried once, and says if it may have left."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping, Sequence
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError

from signoff_server.venues.protocol import Refused, Unknown
from signoff_server.venues.remote.throttle import Throttle
from signoff_shared import VERSION
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, explain_invalid
from signoff_shared.http import NEVER_LEFT, HttpClient, why_no_answer
from signoff_shared.text import clip

T = TypeVar("T")
# Adds the headers that prove who calls. It runs just before each try, after any wait for the throttle.
Sign = Callable[[httpx.Request], None]

READ_TRIES = 3
BACK_OFF_S, MOST_BACK_OFF_S = 0.25, 5.0
_TIMEOUT = httpx.Timeout(15, connect=4, pool=4)
_READ_TIMEOUT = httpx.Timeout(4)
_adapter_for: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def body_of(response: httpx.Response) -> Any:
    """Its JSON, with every fraction a `Decimal`. `None` for anything else, such as an HTML error page."""
    try:
        return json.loads(response.content, parse_float=Decimal)
    except ValueError:
        return None


async def pages(
    name: str, read: Callable[[Any], Awaitable[T]], cursor_of: Callable[[T], Hashable], most: int = 10_000
) -> AsyncIterator[T]:
    """Each page of a list. One that does not end is refused, since a part of it would pass for the whole."""
    cursor: Hashable = None
    seen = set()
    for _ in range(most):
        yield (page := await read(cursor))
        if (cursor := cursor_of(page)) in (None, ""):
            return
        if cursor in seen:  # a venue may answer a cursor that it cannot use with the first page
            raise Refusal(Code.VENUE_UNAVAILABLE, f"The pages of {name} go round in a circle.")
        seen.add(cursor)
    raise Refusal(Code.VENUE_UNAVAILABLE, f"The pages of {name} did not end within {most:,}.")


class Wire:
    def __init__(self, venue: str, base_url: str, *, secrets: Sequence[str] = ()) -> None:
        self.secrets = list(secrets)  # kept out of whatever is quoted from the venue
        self._venue = venue
        self._base_url = base_url
        self._http = HttpClient(base_url, headers={"User-Agent": f"signoff/{VERSION}"}, timeout=_TIMEOUT)

    async def read(
        self,
        path: str,
        params: Mapping[str, Any] | None = None,
        *,
        throttle: Throttle,
        cost: float = 1,
        sign: Sign | None = None,
        urgent: bool = False,
    ) -> httpx.Response:
        """Any answer but a 429 or a 5xx. With none, it raises `venue_unavailable`."""
        query = {name: value for name, value in (params or {}).items() if value is not None}
        cause = ""
        for _ in range(READ_TRIES):
            await throttle.take(cost, urgent=urgent)
            if self._http.is_closed:  # a shared read can outlive the server
                raise Refusal(Code.VENUE_UNAVAILABLE, f"The connection to {self._venue} has been closed.")
            request = self._http.build_request("GET", path, params=query or None, timeout=_READ_TIMEOUT)
            try:
                response = await self._send(request, sign, throttle)
            except httpx.RequestError as error:
                cause = f"{self._venue} did not answer ({self._why(error)})."
                continue
            if response.status_code != httpx.codes.TOO_MANY_REQUESTS and not response.is_server_error:
                return response
            cause = f"{self._venue} answered HTTP {response.status_code}."
        raise Refusal(Code.VENUE_UNAVAILABLE, cause)

    async def write(
        self,
        method: str,
        path: str,
        *,
        throttle: Throttle,
        params: Mapping[str, Any] | None = None,
        content: bytes | None = None,
        content_type: str = "application/json",
        sign: Sign | None = None,
    ) -> httpx.Response | Refused | Unknown:
        """It does not wait for `throttle`: an order takes its turn in `prepare`, before the halt check."""
        headers = {} if content is None else {"Content-Type": content_type}
        request = self._http.build_request(method, path, params=params, content=content, headers=headers)
        try:
            return await self._send(request, sign, throttle)
        except NEVER_LEFT as error:
            return Refused(Code.NEVER_SENT, f"{self._venue} could not be reached ({self._why(error)}).")
        except httpx.RequestError as error:
            return Unknown(f"The reply from {self._venue} was lost ({self._why(error)}).")

    def parse(self, kind: type[T], response: httpx.Response) -> T:
        body = body_of(response)
        try:
            parsed: T = _adapter_for(kind).validate_python(body)
        except ValidationError as error:
            why = "It is not JSON." if body is None else self.quote(explain_invalid(error.errors()[:1]))
            answer = f"The answer of {self._venue} for {self.quote(response.url.path)}"
            cause = f"{answer} is not in the form that Signoff knows. {why}"
            raise Refusal(Code.VENUE_UNAVAILABLE, cause) from None
        return parsed

    def quote(self, text: object) -> str:
        """The venue's own words, short and with no secret that it may have echoed."""
        quoted = str(text)
        for secret in filter(None, self.secrets):
            quoted = quoted.replace(secret, "[secret]")
        return clip(quoted, 200)

    async def close(self) -> None:
        await self._http.aclose()

    def _why(self, error: httpx.RequestError) -> str:
        return why_no_answer(self._base_url, error)

    async def _send(self, request: httpx.Request, sign: Sign | None, throttle: Throttle) -> httpx.Response:
        if sign:
            sign(request)
        response = await self._http.send(request)
        throttle.heed(response)
        if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
            asked_s = response.headers.get("retry-after", "")
            throttle.back_off(min(int(asked_s), MOST_BACK_OFF_S) if asked_s.isdecimal() else BACK_OFF_S)
        return response
