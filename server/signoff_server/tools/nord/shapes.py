"""Nord's spelling: ids and amounts as strings, and one envelope around every result."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Annotated, Generic, TypeVar

from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema

from signoff_server.tools.arguments import AsWhole, CamelArguments, exact_number
from signoff_server.tools.registry import Call
from signoff_server.tools.results import CamelResult, Time

T = TypeVar("T")

_MOST_DIGITS = 40
_LARGEST_AMOUNT = 10**12


def _sent_id(sent: object) -> int:
    digits = str(sent).strip()
    if not (digits.isascii() and digits.isdigit() and len(digits) <= 20):
        raise ValueError("it must be a string of digits, exactly as an earlier result gave it")
    return int(digits)


def _sent_amount(sent: object) -> Decimal:
    amount = exact_number(sent)
    if len(str(sent)) > _MOST_DIGITS or abs(amount) >= _LARGEST_AMOUNT:
        raise ValueError(f"it must be under 10^12, in at most {_MOST_DIGITS} digits")
    return amount


Digits = Annotated[int, PlainSerializer(str, return_type=str)]

# A number is forgiven, and a string advertised.
SentId = Annotated[int, BeforeValidator(_sent_id), WithJsonSchema({"type": "string", "pattern": "^[0-9]+$"})]
SentAmount = Annotated[Decimal, BeforeValidator(_sent_amount), WithJsonSchema({"type": "string"})]


class PageArguments(CamelArguments):
    limit: Annotated[int, Field(ge=1, le=50), AsWhole] = 20
    cursor: SentId | None = Field(None, description="nextCursor of the page before, unchanged")

    def of(self, items: Sequence[T], id_of: Callable[[T], int]) -> tuple[list[T], int | None]:
        """A page in rising order of id, and its cursor, which stays valid while the list changes."""
        rest = sorted((item for item in items if self.cursor is None or id_of(item) > self.cursor), key=id_of)
        return rest[: self.limit], id_of(rest[self.limit - 1]) if len(rest) > self.limit else None


class Page(CamelResult, Generic[T]):
    items: list[T]
    next_cursor: Digits | None


class Answer(CamelResult, Generic[T]):
    ok: bool = Field(description="for a request, true only once the venue has accepted it")
    data: T
    observed_at: Time = Field(description="when Signoff fetched it; the venue's data may be older")
    simulated: bool = Field(description="true: no money is real; fills and perhaps prices are simulated")


def answer(call: Call, data: T, *, ok: bool = True) -> Answer[T]:
    return Answer(ok=ok, data=data, observed_at=call.desk.clock(), simulated=call.about.simulated)
