"""ParlayX's SDK, which fails a whole reply for one odd row or one new status, made to read row by row."""

from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, TypeVar, get_args, get_origin

from parlayx import AsyncParlayX
from pydantic import AfterValidator, BaseModel, Field, TypeAdapter, create_model

from signoff_server.venues.remote.lenient import OrNone, Rows

M = TypeVar("M", bound=BaseModel)

_DECIMAL = TypeAdapter(Decimal)


def _number(text: object) -> object:
    if isinstance(text, str):
        _DECIMAL.validate_python(text)
    return text


def _time(text: object) -> object:
    if isinstance(text, str):
        datetime.fromisoformat(text)
    return text


# The SDK keeps these as text. Signoff converts them later, when an odd one could no longer be set aside.
_NUMBERS = (
    "size",
    "contracts",
    "count",
    "shares",
    "amount",
    "price",
    "filled_count",
    "filled_shares",
    "fee_usd",
)
_CHECKS = dict.fromkeys((*_NUMBERS, "min_size"), _number) | dict.fromkeys(
    ("created_at", "updated_at", "occurred_at", "expires_at"), _time
)
_Price = Annotated[str, AfterValidator(_number)]
_or_none: Any = OrNone  # these two are given types at run time
_rows: Any = Rows


@cache
def _lenient(model: type[M], *, is_row: bool = False) -> type[M]:
    """A row's own lists stay whole: a market with one of three outcomes left out would pass for a pair."""
    fields: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        kind: Any = field.annotation
        if name == "status":
            fields[name] = (_or_none[str], None)
        elif name in ("mark", "average_price"):
            fields[name] = (_or_none[_Price], Field(None, alias=field.alias))
        elif name in _CHECKS:
            fields[name] = (Annotated[kind, AfterValidator(_CHECKS[name])], field)
        elif get_origin(kind) is list and not is_row and hasattr(row := get_args(kind)[0], "model_fields"):
            fields[name] = (_rows[_lenient(row, is_row=True)], field)
    return create_model(model.__name__, __base__=model, **fields)


class Client(AsyncParlayX):
    async def _request(self, method: str, path: str, model: type[M], **more: Any) -> M:
        """The reply to a new order stays strict, since one that is odd leaves its outcome unknown."""
        return await super()._request(method, path, model if method == "POST" else _lenient(model), **more)
