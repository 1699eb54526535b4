"""One transaction: its rows, its moment in time and its journal entries."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, TypeVar

from pydantic import JsonValue
from sqlalchemy import (
    ClauseElement,
    ColumnElement,
    Connection,
    CursorResult,
    Delete,
    Executable,
    Insert,
    Select,
    SQLColumnExpression,
    Update,
    bindparam,
    delete,
    insert,
    update,
)
from sqlmodel import col

from signoff_server.store.columns import select_of
from signoff_server.store.compiled import run_compiled
from signoff_server.store.records import Edits, EntryRow, Record
from signoff_server.store.tables import EntryTable, every, table_of
from signoff_shared.journal import GENESIS_HASH, Entry, EventKind, Head
from signoff_shared.text import clip

Row = TypeVar("Row", bound=Record)

_NEWEST_ENTRY = select_of(EntryTable.seq, EntryTable.hash).order_by(col(EntryTable.seq).desc()).limit(1)
_MOST_SUMMARY_CHARS = 500


class _Statements:
    """Those of one table. Building a statement costs more than running it."""

    def __init__(self, kind: type[Record]) -> None:
        self._table = table = table_of(kind)
        self.fields, self.key = table.columns.keys(), [column.name for column in table.primary_key]
        self._is_it: list[ColumnElement[bool]] = [
            table.c[name] == bindparam(f"key_{name}") for name in self.key
        ]
        self.find, self.delete = every(kind).where(*self._is_it), delete(table).where(*self._is_it)
        self.insert, self.update = cache(self._insert), cache(self._update)

    def key_of(self, fields: dict[str, Any]) -> tuple[Any, ...]:
        return tuple([fields[name] for name in self.key])

    def named(self, key: tuple[Any, ...]) -> dict[str, Any]:
        return {f"key_{name}": value for name, value in zip(self.key, key, strict=True)}

    def _insert(self, has_key: bool) -> Insert:
        return insert(self._table).values(self._binds({*self.fields} - {*(() if has_key else self.key)}))

    def _update(self, fields: frozenset[str]) -> Update:
        return update(self._table).where(*self._is_it).values(self._binds(fields))

    def _binds(self, fields: Iterable[str]) -> dict[str, Any]:
        return {name: bindparam(name, type_=self._table.c[name].type) for name in sorted(fields)}


_statements = cache(_Statements)


class Tx:
    """A row is one record however often it is asked for. Changes to it are saved before the next statement.

    The ORM's session does the same, and took nearly two thirds of an order's processor time to do it.
    """

    def __init__(self, connection: Connection, now_ns: int) -> None:
        self.connection, self.now_ns = connection, now_ns
        self.entries: list[Entry] = []
        self.effects: list[Callable[[], object]] = []
        self._records: dict[tuple[type[Record], tuple[Any, ...]], Any] = {}
        self._edits: Edits = {}

    def find(self, kind: type[Row], key: object) -> Row | None:
        """`key` is a tuple if the table's has several columns."""
        values, statements = key if isinstance(key, tuple) else (key,), _statements(kind)
        if (kind, values) not in self._records:  # so no unsaved change can bear on it
            self._keep(kind, run_compiled(self.connection, statements.find, statements.named(values)))
        return self._records.get((kind, values))

    def get(self, kind: type[Row], key: object) -> Row:
        """A row that must exist."""
        if (row := self.find(kind, key)) is None:
            raise LookupError(f"{kind.__name__} {key!r} is missing from the store")
        return row

    def find_or_add(self, row: Row) -> Row:
        """The stored row with this one's key, or else this one."""
        return self.find(type(row), _statements(type(row)).key_of(row.__dict__)) or self.add(row)

    def add(self, row: Row) -> Row:
        """Insert it now, so that it has its id. One that is already stored stays as it is."""
        if getattr(row, "edits", None) is self._edits:
            return row
        statements, fields = _statements(type(row)), row.__dict__
        has_key = None not in statements.key_of(fields)
        self.flush()
        [(row_id,)] = run_compiled(self.connection, statements.insert(has_key), fields)
        if not has_key:
            fields[statements.key[0]] = row_id
        object.__setattr__(row, "edits", self._edits)
        self._records[type(row), statements.key_of(fields)] = row
        return row

    def delete(self, row: Record) -> None:
        statements = _statements(type(row))
        key = statements.key_of(row.__dict__)
        self.values(statements.delete, **statements.named(key))
        self._records.pop((type(row), key), None)

    def flush(self) -> None:
        edited = list(self._edits.values())
        self._edits.clear()
        for row, fields in edited:
            statements = _statements(type(row))
            values = row.__dict__ | statements.named(statements.key_of(row.__dict__))
            run_compiled(self.connection, statements.update(frozenset(fields)), values)

    def after_commit(self, effect: Callable[[], object]) -> None:
        """Run on the event loop once this is on disk, in commit order, even if the caller has gone."""
        self.effects.append(effect)

    def head(self) -> Head:
        if self.entries:
            return self.entries[-1].head
        seq, entry_hash = next(iter(run_compiled(self.connection, _NEWEST_ENTRY, {})), (0, GENESIS_HASH))
        return Head(seq=seq, hash=entry_hash)

    def record(
        self,
        kind: EventKind,
        actor: str,
        summary: str,
        *,
        request_id: int | None = None,
        agent: str | None = None,
        account: str | None = None,
        data: dict[str, JsonValue] | None = None,
    ) -> Entry:
        """Append to the journal, in the transaction that makes the change."""
        head = self.head()
        unhashed = Entry(
            seq=head.seq + 1,
            at_ns=self.now_ns,
            kind=kind,
            actor=actor,
            summary=clip(summary, _MOST_SUMMARY_CHARS),
            request_id=request_id,
            agent=agent,
            account=account,
            data=data or {},
            previous_hash=head.hash,
            hash="",
        )
        entry = unhashed.model_copy(update={"hash": unhashed.computed_hash()})
        run_compiled(self.connection, _statements(EntryRow).insert(True), vars(entry))
        self.entries.append(entry)
        return entry

    # The rest take SQL, and so are for `store` alone.

    def all(
        self,
        kind: type[Row],
        *where: SQLColumnExpression[bool],
        order_by: Any = None,
        limit: int | None = None,
    ) -> list[Row]:
        return self._keep(kind, self.execute(every(kind).where(*where).order_by(order_by).limit(limit)).all())

    def first(self, kind: type[Row], *where: SQLColumnExpression[bool]) -> Row | None:
        return next(iter(self.all(kind, *where, limit=1)), None)

    def load(self, kind: type[Row], query: Select[Any], **values: object) -> list[Row]:
        """Records, from a query that was built once on `every`."""
        return self._keep(kind, self.values(query, **values))

    def values(self, query: ClauseElement, **values: object) -> Sequence[Any]:
        """Plain tuples, from a query that was built once."""
        self.flush()
        return run_compiled(self.connection, query, values)

    def execute(self, statement: Executable, values: Any = None) -> CursorResult[*tuple[Any, ...]]:
        self.flush()
        if isinstance(statement, Delete):  # a later row may get a deleted one's key
            self._records = {
                key: row
                for key, row in self._records.items()
                if table_of(key[0]).name != statement.table.description
            }
        return self.connection.execute(statement, values)

    def scalar(self, query: Executable) -> Any:
        return self.execute(query).scalar()

    def scalars(self, query: Executable) -> Sequence[Any]:
        return self.execute(query).scalars().all()

    def _keep(self, kind: type[Row], rows: Sequence[Any]) -> list[Row]:
        statements, found = _statements(kind), []
        for values in rows:
            fields = dict(zip(statements.fields, values, strict=True))
            if (row := self._records.get(key := (kind, statements.key_of(fields)))) is None:
                row = self._records[key] = kind.__new__(kind)
                row.__dict__.update(fields)
                object.__setattr__(row, "edits", self._edits)
            found.append(row)
        return found
