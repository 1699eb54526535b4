"""ParlayX's own SDK builds, signs and parses each call. `Wire` carries it, so a write is tried once."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, TypeVar, get_args, get_origin
from weakref import WeakValueDictionary

import httpx
from parlayx import AsyncParlayX, RequestError
from pydantic import AfterValidator, BaseModel, Field, TypeAdapter, create_model

from signoff_server.venues.parlayx.settings import ParlayXSettings
from signoff_server.venues.protocol import Refused, Unknown
from signoff_server.venues.remote.lenient import OrNone, Rows
from signoff_server.venues.remote.throttle import Throttle
from signoff_server.venues.remote.wire import Wire, pages
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

M = TypeVar("M", bound=BaseModel)

_DECIMAL = TypeAdapter(Decimal)
_KEY_ADVICE = "Run `signoff doctor`: it checks the key, its capabilities and this machine's clock."


def _number(text: object) -> object:
    if isinstance(text, str):
        _DECIMAL.validate_python(text)
    return text


def _time(text: object) -> object:
    if isinstance(text, str):
        datetime.fromisoformat(text)
    return text


# The SDK keeps these as text. Signoff converts them later, when an odd one could no longer be set aside.
_SIZES = ("size", "min_size", "contracts", "count", "shares", "amount", "filled_count", "filled_shares")
_TIMES = ("created_at", "updated_at", "occurred_at", "expires_at")
_CHECKS = dict.fromkeys((*_SIZES, "price", "fee_usd"), _number) | dict.fromkeys(_TIMES, _time)
_Price = Annotated[str, AfterValidator(_number)]
_or_none: Any = OrNone  # these two are given types at run time
_rows: Any = Rows


@cache
def _lenient(model: type[M], *, is_row: bool = False) -> type[M]:
    """A row's own lists stay whole: a market with one of three outcomes left out would pass for a pair."""
    fields: dict[str, Any] = {}
    for name, info in model.model_fields.items():
        kind: Any = info.annotation
        if name == "status":
            fields[name] = (_or_none[str], None)
        elif name in ("mark", "average_price"):
            fields[name] = (_or_none[_Price], Field(None, alias=info.alias))
        elif name in _CHECKS:
            fields[name] = (Annotated[kind, AfterValidator(_CHECKS[name])], info)
        elif get_origin(kind) is list and not is_row and hasattr(row := get_args(kind)[0], "model_fields"):
            fields[name] = (_rows[_lenient(row, is_row=True)], info)
    return create_model(model.__name__, __base__=model, **fields)


class Client(AsyncParlayX):
    """The SDK fails a whole reply for one odd row or one new status, so this reads row by row."""

    async def _request(self, method: str, path: str, model: type[M], **more: Any) -> M:
        """The reply to a new order stays strict, since one that is odd leaves its outcome unknown."""
        return await super()._request(method, path, model if method == "POST" else _lenient(model), **more)


@dataclass
class Organisation:
    """What the ParlayX accounts of one server share: a rate limit, and what the catalogue has shown."""

    throttle: Throttle
    found_in: dict[str, str] = field(default_factory=dict)  # a token's event or, on Limitless, its slug
    event_names: dict[str, str] = field(default_factory=dict)


_ORGANISATIONS: WeakValueDictionary[tuple[str, int], Organisation] = WeakValueDictionary()


class NoReply(Exception):
    """To a write."""

    def __init__(self, answer: Refused | Unknown) -> None:
        self.answer = answer


class _OverWire(httpx.AsyncBaseTransport):
    def __init__(self, wire: Wire, throttle: Throttle, *, urgent: bool) -> None:
        self._wire, self._throttle, self._urgent = wire, throttle, urgent

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        # The SDK signed before a read's wait. ParlayX allows 30 s, and the desk gives up on a read sooner.
        def sign(ours: httpx.Request) -> None:
            names = [name for name in request.headers if name.startswith("px-") or name == "idempotency-key"]
            ours.headers.update({name: request.headers[name] for name in names})

        url, throttle = str(request.url), self._throttle
        reply: httpx.Response | Refused | Unknown
        if request.method == "GET":
            reply = await self._wire.read(url, throttle=throttle, sign=sign, urgent=self._urgent)
        else:
            content = request.content or None
            reply = await self._wire.write(request.method, url, throttle=throttle, content=content, sign=sign)
        if not isinstance(reply, httpx.Response):
            raise NoReply(reply)
        return httpx.Response(reply.status_code, content=reply.content)


class Api:
    def __init__(self, settings: ParlayXSettings, base_url: str, seed: str) -> None:
        per_s = settings.requests_per_s
        self.shared = _ORGANISATIONS.setdefault((base_url, per_s), Organisation(Throttle(per_s, 2 * per_s)))
        self.throttle = self.shared.throttle
        self.wire = Wire("ParlayX", base_url, secrets=[seed])
        self.sdk, self.urgent_sdk = (
            Client(
                key_id=settings.key_id,
                private_key_hex=seed,
                base_url=base_url,
                transport=_OverWire(self.wire, self.throttle, urgent=urgent),
            )
            for urgent in (False, True)
        )
        # The SDK has a class for each exchange, with the same methods and no base in common.
        self.exchange: Any = getattr(self.sdk, settings.exchange)
        self.urgent_exchange: Any = getattr(self.urgent_sdk, settings.exchange)

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """Turn the SDK's failures into refusals."""
        try:
            yield
        except NoReply as lost:
            raise Refusal(Code.VENUE_UNAVAILABLE, lost.answer.reason) from None
        except RequestError as error:
            code = {"NOT_FOUND": Code.NOT_FOUND, "INVALID_REQUEST": Code.INVALID_ARGUMENT}.get(
                error.code or ""
            )
            hint = _KEY_ADVICE if error.status in (401, 403) else None
            raise Refusal(code or Code.VENUE_UNAVAILABLE, self.said(error), hint=hint) from None

    def pages(self, call: Callable[..., Awaitable[Any]], **arguments: object) -> AsyncIterator[Any]:
        async def read(page_token: str | None) -> Any:
            with self.refusing():
                return await call(**arguments, page_token=page_token)

        return pages("a list at ParlayX", read, lambda page: page.next_page_token)

    def said(self, error: RequestError) -> str:
        words = self.wire.quote(error.message).rstrip(".")
        return f"ParlayX answered {self.wire.quote(error.code or error.status)}: {words}."
