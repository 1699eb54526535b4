"""Column types. SQLAlchemy's own `Numeric` passes through floats on SQLite, so money never uses it."""

from collections.abc import Callable
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, TypeVar

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Dialect,
    Integer,
    Select,
    SQLColumnExpression,
    String,
    TypeDecorator,
    literal_column,
    select,
)

from signoff_shared.money import MICRO, plain
from signoff_shared.orders import State

K = TypeVar("K")

_KEYS_A_QUERY = 500

# SQLite numbers rows by itself only in a column declared as INTEGER, which is 64 bits there.
RowNumber = BigInteger().with_variant(Integer, "sqlite")


@cache
def _reader(convert: Callable[[Any], K]) -> Callable[[Any], K | None]:
    """A few prices, counts and states fill most rows, and looking one up is quicker than making it."""
    return lru_cache(maxsize=4096)(lambda value: None if value is None else convert(value))


def _from_micros(value: int) -> Decimal:
    return Decimal(value) * MICRO


class DecimalText(TypeDecorator[Decimal]):
    """Any exact amount."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: Decimal | None, dialect: Dialect) -> str | None:
        return None if value is None else plain(value)

    def result_processor(self, dialect: Dialect, coltype: object) -> Callable[[Any], Decimal | None]:
        return _reader(Decimal)


class MicroDollars(TypeDecorator[Decimal]):
    """Dollars to six places, as an integer, so that the database can add them up exactly."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: Decimal | None, dialect: Dialect) -> int | None:
        return None if value is None else round(value / MICRO)

    def result_processor(self, dialect: Dialect, coltype: object) -> Callable[[Any], Decimal | None]:
        return _reader(_from_micros)


class StateText(TypeDecorator[State]):
    impl = String
    cache_ok = True

    def result_processor(self, dialect: Dialect, coltype: object) -> Callable[[Any], State | None]:
        return _reader(State)


def is_among(column: SQLColumnExpression[State], *states: State) -> ColumnElement[bool]:
    """Spelt out in the SQL: a list of parameters would be expanded anew for each run."""
    return column.in_([literal_column(f"'{state.value}'") for state in states])


def select_of(*columns: Any) -> Select[Any]:
    """`select`, for tables' fields. To a type checker those are values, unless each is put in `col`."""
    return select(*columns)


def slices(keys: list[K]) -> list[list[K]]:
    """A database takes only so many parameters in one query."""
    return [keys[start : start + _KEYS_A_QUERY] for start in range(0, len(keys), _KEYS_A_QUERY)]
