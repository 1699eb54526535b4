"""What results are made of, and how a long list is kept from flooding an agent's context."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Annotated, TypeVar

from pydantic import ConfigDict, Field, PlainSerializer, WithJsonSchema
from pydantic.alias_generators import to_camel

from signoff_server.tools.arguments import invalid
from signoff_shared.clock import MILLISECOND_NS, utc
from signoff_shared.model import View

T = TypeVar("T")
Row = TypeVar("Row", bound="Result")

MOST_ROW_BYTES = 22_000

Number = Annotated[int | float, WithJsonSchema({"type": "number"})]
# For a field that does not apply, and so is left out. One that applies but is unknown is null.
IfAny = Annotated[T | None, Field(exclude_if=lambda value: value is None)]


class Result(View):
    model_config = ConfigDict(
        serialize_by_alias=True, json_schema_serialization_defaults_required=True, defer_build=True
    )


class CamelResult(Result):
    """As Nord's and ParlayX's tools spell them."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


def iso_time(at_ns: int) -> str:
    return f"{utc(at_ns):%Y-%m-%dT%H:%M:%S}.{at_ns // MILLISECOND_NS % 1000:03}Z"


Time = Annotated[int, PlainSerializer(iso_time, return_type=str)]  # from nanoseconds


def number(amount: Decimal) -> int | float:
    """A count or a rate, for JSON. Real venues fill fractions. Money never passes through here."""
    return int(amount) if amount == int(amount) else float(amount)


def fitting(rows: Sequence[Row], most_bytes: int = MOST_ROW_BYTES) -> list[Row]:
    """As many of the first rows as fit, and always one."""
    for index, row in enumerate(rows):
        most_bytes -= len(row.model_dump_json().encode()) + 1
        if most_bytes < 0 and index:
            return list(rows[:index])
    return list(rows)


class Pager:
    """Cursors for a list in the order of Signoff's own ids. They stay valid while the list changes."""

    def __init__(self, name: str) -> None:
        self._name = name

    def last_id(self, cursor: str | None) -> int | None:
        if cursor is None:
            return None
        if not (match := re.fullmatch(rf"{self._name}-([0-9]{{1,18}})", cursor)):
            raise invalid("cursor", "pass this tool's next_cursor unchanged, or none for the first page.")
        return int(match[1])

    def next_cursor(self, page: Sequence[T], found: Sequence[T], id_of: Callable[[T], int]) -> str | None:
        """`page` is the start of `found`."""
        return f"{self._name}-{id_of(page[-1])}" if len(page) < len(found) else None
