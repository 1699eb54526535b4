import sqlite3
from contextlib import closing
from shutil import copytree

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlmodel import SQLModel

from signoff_server.desk.runtime import backups
from signoff_server.entry import verify_store
from signoff_server.store import schema
from signoff_server.store.engines import SqliteFile
from signoff_shared.api.actions import Halt, Reject
from signoff_shared.codes import Code
from tests.support.faults import edit_store
from tests.support.rig import EVENT, PERP, refused
from tests.support.stores import needs_sqlite

NEXT_MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9999", "{revision}"

def upgrade():
    op.add_column("server", sa.Column("motto", sa.String()))
"""


async def test_the_migrations_make_exactly_the_tables(rig):
    assert ScriptDirectory(str(schema.MIGRATIONS)).get_current_head() == schema.REVISION
    with rig.desk.store.database.reader.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []


@needs_sqlite
async def test_a_commit_waits_for_the_disk(rig):
    def pragmas(tx):
        run = tx.connection.exec_driver_sql
        return [run(f"PRAGMA {name}").scalar() for name in ("journal_mode", "synchronous")]

    assert await rig.desk.store.write(pragmas) == ["wal", 2]


async def test_odd_text_is_stored_and_searched_as_text(rig):
    odd = "100% \0 '; DROP TABLE journal; -- \u2028 😀"
    agent = await rig.add_agent()
    request = await agent.place(rationale=odd, client_order_id=odd)
    await rig.operator.act(Reject(pending_id=request.pending_id, reason=odd))

    assert (await agent.place(client_order_id=odd)).pending_id == request.pending_id
    for words, count in (("100%", 1), ("1_0", 0), ("drop table", 1), ("\0", 1), ("#1 asks", 1)):
        assert len((await rig.operator.journal(search=words)).entries) == count, words
    assert verify_store(rig.home, None).ok


async def test_a_search_by_market_finds_the_decisions_on_it(rig):
    request = await (await rig.add_agent()).place()
    await rig.operator.act(Reject(pending_id=request.pending_id))

    for words, count in ((f"{EVENT.lower()} rejected", 1), (f"{PERP} rejected", 0)):
        assert len((await rig.operator.journal(search=words)).entries) == count, words


@needs_sqlite
async def test_a_store_from_a_newer_version_is_refused_untouched(rig):
    await rig.stop()
    edit_store(rig, "UPDATE alembic_version SET version_num = '9999'")
    before = rig.home.store_file.read_bytes()
    with refused(Code.BAD_SETUP) as caught:
        await rig.start()
    assert "newer Signoff" in caught.value.cause
    assert rig.home.store_file.read_bytes() == before


async def test_a_migration_backs_up_first(rig, tmp_path, monkeypatch):
    request, old = await (await rig.add_agent()).place(), schema.REVISION
    await rig.stop()
    migrations = copytree(schema.MIGRATIONS, tmp_path / "migrations")
    (migrations / "versions" / "9999_motto.py").write_text(NEXT_MIGRATION.format(revision=old))
    monkeypatch.setattr(schema, "MIGRATIONS", migrations)
    for module in (schema, backups):
        monkeypatch.setattr(module, "REVISION", "9999")

    await rig.start()

    [backup] = rig.home.path.glob("*.backup")
    with SqliteFile(backup) as database:
        assert schema.revision_of(database) == old
    assert schema.revision_of(rig.desk.store.database) == "9999"
    assert (await rig.approve(request)).state == "accepted"


@needs_sqlite
async def test_a_file_that_is_no_store_is_refused_untouched(rig):
    await rig.stop()
    rig.home.store_file.write_text("not a database, but it may be somebody's only copy of something")
    with refused(Code.STORE_UNAVAILABLE):
        await rig.start()
    assert rig.home.store_file.read_text().startswith("not a database")


@needs_sqlite
async def test_a_locked_store_refuses_orders_and_a_halt_still_cancels(rig):
    agent = await rig.add_agent(approval="auto")
    await agent.place(10, "0.50")
    await rig.desk.store.write(lambda tx: tx.connection.exec_driver_sql("PRAGMA busy_timeout=20"))
    with closing(sqlite3.connect(rig.home.store_file)) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        with refused(Code.STORE_UNAVAILABLE):
            await agent.place()
        outcome = await rig.operator.act(Halt())
        assert "database is locked" in outcome.unresolved[0]
        assert await rig.venue.open_orders() == []
    await rig.tick()
    assert (len(rig.received()), len(await rig.journal("halt"))) == (1, 1)
