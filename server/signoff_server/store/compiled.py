"""Run a prebuilt statement straight on the driver. SQLAlchemy still writes the SQL and converts."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

from sqlalchemy import ClauseElement, Connection, Dialect
from sqlalchemy.exc import DBAPIError
from sqlalchemy.sql.compiler import SQLCompiler

Convert = Callable[[Any], Any] | None


class _Compiled:
    def __init__(self, statement: ClauseElement, dialect: Dialect) -> None:
        compiled = cast(SQLCompiler, statement.compile(dialect=dialect))
        self.sql, self.positions = str(compiled), compiled.positiontup
        self.constants = {name: each.value for each, name in compiled.bind_names.items() if not each.required}
        self.going_in: dict[str, Convert] = {
            name: each.type.dialect_impl(dialect).bind_processor(dialect)
            for each, name in compiled.bind_names.items()
        }
        self.coming_out: list[Convert] = [
            column.type.dialect_impl(dialect).result_processor(dialect, None)
            for column in getattr(statement, "selected_columns", ())
        ]


_compiled = lru_cache(maxsize=1000)(_Compiled)


def run_compiled(
    connection: Connection, statement: ClauseElement, values: Mapping[str, Any]
) -> Sequence[Any]:
    dialect = connection.dialect
    compiled = _compiled(statement, dialect)
    given = compiled.constants | dict(values)
    named = {
        name: convert(given[name]) if convert else given[name] for name, convert in compiled.going_in.items()
    }
    try:
        cursor = connection.connection.cursor()
        cursor.execute(
            compiled.sql, named if compiled.positions is None else [*map(named.get, compiled.positions)]
        )
        rows = cursor.fetchall() if compiled.coming_out else []
    except dialect.loaded_dbapi.Error as error:
        raise DBAPIError.instance(compiled.sql, None, error, dialect.loaded_dbapi.Error) from error
    return [
        tuple(
            [
                convert(value) if convert else value
                for convert, value in zip(compiled.coming_out, row, strict=True)
            ]
        )
        for row in rows
    ]
