"""Run a prebuilt statement straight on the driver. SQLAlchemy still writes the SQL and converts."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

from sqlalchemy import ClauseElement, Connection, Dialect
from sqlalchemy.exc import DBAPIError
from sqlalchemy.sql.compiler import SQLCompiler


class _Compiled:
    def __init__(self, statement: ClauseElement, dialect: Dialect) -> None:
        compiled = cast(SQLCompiler, statement.compile(dialect=dialect))
        self.sql, self._positions = str(compiled), compiled.positiontup
        binds, columns = compiled.bind_names.items(), getattr(statement, "selected_columns", ())
        self._constants = {name: each.value for each, name in binds if not each.required}
        going_in = {name: each.type.dialect_impl(dialect).bind_processor(dialect) for each, name in binds}
        coming_out = (each.type.dialect_impl(dialect).result_processor(dialect, None) for each in columns)
        self._going_in = [(name, convert) for name, convert in going_in.items() if convert]
        self._coming_out = [(index, convert) for index, convert in enumerate(coming_out) if convert]

    def parameters(self, values: Mapping[str, Any]) -> list[Any] | dict[str, Any]:
        given = {**self._constants, **values}
        for name, convert in self._going_in:
            given[name] = convert(given[name])
        return given if self._positions is None else [given[name] for name in self._positions]

    def converted(self, row: Sequence[Any]) -> tuple[Any, ...]:
        values = list(row)
        for index, convert in self._coming_out:
            if values[index] is not None:
                values[index] = convert(values[index])
        return tuple(values)


_compiled = lru_cache(maxsize=1000)(_Compiled)


def run_compiled(connection: Connection, statement: ClauseElement, values: Mapping[str, Any]) -> list[Any]:
    """The rows of a query. An insert that leaves the id to the database gives that as its one row."""
    dialect = connection.dialect
    compiled = _compiled(statement, dialect)
    try:
        cursor = connection.connection.cursor()
        cursor.execute(compiled.sql, compiled.parameters(values))
        rows = cursor.fetchall() if cursor.description else [(getattr(cursor, "lastrowid", None),)]
    except dialect.loaded_dbapi.Error as error:
        raise DBAPIError.instance(compiled.sql, None, error, dialect.loaded_dbapi.Error) from error
    return [*map(compiled.converted, rows)]
