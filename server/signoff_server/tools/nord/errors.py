"""A refusal in Nord's shape. It has Nord's code where Nord has one, and else Signoff's in capitals."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import JsonValue
from pydantic.alias_generators import to_camel

from signoff_server.tools.results import CamelResult, IfAny
from signoff_shared.codes import Code
from signoff_shared.errors import Problem, Refusal

_NORD_CODES: dict[str, str] = {
    Code.INVALID_ARGUMENT: "INVALID_ARGUMENTS",
    Code.INVALID_COUNT: "INVALID_ARGUMENTS",
    Code.INVALID_PRICE: "INVALID_ARGUMENTS",
    Code.MARKET_CLOSED: "MARKET_FROZEN",
    Code.NO_QUOTE: "STALE_PRICING",
    Code.NOT_SUPPORTED: "UNSUPPORTED_MARKET_OPERATION",
    Code.ORDER_NOT_FOUND: "NOT_FOUND",
    Code.VENUE_REFUSED: "PROTOCOL_REJECTION",
    Code.VENUE_UNAVAILABLE: "PROVIDER_UNAVAILABLE",
    Code.CANCEL_UNCONFIRMED: "UNKNOWN_EXECUTION_OUTCOME",
}
# The desk's next steps name the default toolset's tools and its staging.
_OUR_WORDS = {
    "get_request or list_requests": "nord_get_request",
    "get_request": "nord_get_request",
    "get_open_orders": "nord_list_open_orders",
    "client_order_id": "requestId",
    "order_id": "orderId",
    "reset_at_ns": "resetAtNs",
    "ttl_ms": "ttlMs",
    "stage": "place",
    "Read the contract spec": "Read nord_get_market",
    "the count": "the size",
    "a count": "a size",
}
_DESK_WORDS = re.compile(rf"\b({'|'.join(_OUR_WORDS)})\b")
_ARGUMENT_NAMES = {
    "instrument_id": "marketId",
    "action": "side",
    "tif": "type",
    "count": "baseSize",
    "size_usd": "quoteNotional",
    "limit_price": "limitPrice",
    "slippage": "slippageBps",
    "reduce_only": "reduceOnly",
}


class Error(CamelResult):
    code: str
    message: str
    hint: str
    details: IfAny[dict[str, JsonValue]] = None
    correlation_id: IfAny[str] = None

    @classmethod
    def of(cls, code: Code, message: str) -> "Error":
        """For a request that did not come about."""
        hint = "Try again shortly, under a new requestId." if code is Code.VENUE_UNAVAILABLE else code.action
        return cls(code=_nord_code(code), message=message, hint=_reworded(hint))


class Failure(CamelResult):
    ok: Literal[False]
    error: Error


def restate(problem: Problem) -> Failure:
    details, message, code = dict(problem.details), problem.error, _nord_code(problem.code)
    if missing := details.pop("missing", None):
        code = f"{missing}_NOT_FOUND".upper()
    if problem.code in (Code.IDEMPOTENCY_CONFLICT, Code.INVALID_ARGUMENT):
        message = message.replace("That client_order_id", "That requestId").replace(
            "ttl_ms is in", "ttlMs is in"
        )
    if problem.code == Code.INVALID_COUNT:
        message = message.replace("The count", "baseSize")
    if problem.code == Code.IDEMPOTENCY_CONFLICT and isinstance(fields := details.get("fields"), list):
        names = [_ARGUMENT_NAMES.get(str(name), str(name)) for name in fields]
        message = message.replace(", ".join(map(str, fields)), ", ".join(names))
        details["fields"] = [*names]
    error = Error(
        code=code,
        message=message,
        hint=_reworded(problem.hint),
        details={to_camel(key): _as_text(value) for key, value in details.items()},
        correlation_id=problem.correlation_id or None,
    )
    return Failure(ok=False, error=error)


def not_found(what: Literal["market", "request"]) -> Refusal:
    if what == "market":
        cause, hint = "This account has no perpetual with that marketId.", "Use one from nord_list_markets."
    else:
        cause = "This agent has no request with that requestId."
        hint = "If the call that had it was lost, repeat that call with the same requestId and arguments."
    return Refusal(Code.NOT_FOUND, cause, hint=hint, missing=what)


@contextmanager
def looking_for(what: Literal["market", "request"]) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if refusal.code is Code.NOT_FOUND:
            raise not_found(what) from None
        raise


def _nord_code(code: str) -> str:
    return _NORD_CODES.get(code, code.upper())


def _reworded(hint: str) -> str:
    return _DESK_WORDS.sub(lambda match: _OUR_WORDS[match[0]], hint)


def _as_text(value: JsonValue) -> JsonValue:
    if isinstance(value, list):
        return [_as_text(each) for each in value]
    return str(value) if type(value) is int else value
