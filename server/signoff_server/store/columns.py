"""Column types. SQLAlchemy's own `Numeric` passes through floats on SQLite, so money never uses it."""

from decimal import Decimal
from typing import TypeVar

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Dialect,
    Integer,
    SQLColumnExpression,
    String,
    TypeDecorator,
    literal_column,
)

from signoff_shared.money import MICRO, plain
from signoff_shared.orders import State

K = TypeVar("K")

_KEYS_A_QUERY = 500

# SQLite numbers rows by itself only in a column declared as INTEGER, which is 64 bits there.
RowNumber = BigInteger().with_variant(Integer, "sqlite")


class DecimalText(TypeDecorator[Decimal]):
    """Any exact amount."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: Decimal | None, dialect: Dialect) -> str | None:
        return None if value is None else plain(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Decimal | None:
        return None if value is None else Decimal(value)


class MicroDollars(TypeDecorator[Decimal]):
    """Dollars to six places, as an integer, so that the database can add them up exactly."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: Decimal | None, dialect: Dialect) -> int | None:
        return None if value is None else round(value / MICRO)

    def process_result_value(self, value: int | None, dialect: Dialect) -> Decimal | None:
        return None if value is None else Decimal(value) * MICRO


class StateText(TypeDecorator[State]):
    impl = String
    cache_ok = True

    def process_result_value(self, value: str | None, dialect: Dialect) -> State | None:
        return None if value is None else State(value)


def is_among(column: SQLColumnExpression[State], *states: State) -> ColumnElement[bool]:
    """Spelt out in the SQL: a list of parameters would be expanded anew for each run."""
    return column.in_([literal_column(f"'{state.value}'") for state in states])


def slices(keys: list[K]) -> list[list[K]]:
    """A database takes only so many parameters in one query."""
    return [keys[start : start + _KEYS_A_QUERY] for start in range(0, len(keys), _KEYS_A_QUERY)]
