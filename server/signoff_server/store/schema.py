"""Bring a store to this version's schema."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from signoff_server.store.engines import Database
from signoff_server.store.failures import explained
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

REVISION = "0002"  # the newest migration; knowing it here spares most starts the import of Alembic
MIGRATIONS = Path(__file__).with_name("migrations")


def upgrade(connection: Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)


def migrate(database: Database) -> None:
    if revision_of(database) != REVISION:
        with explained(database, "migrated"), database.migrating() as connection:
            upgrade(connection, REVISION)


def revision_of(database: Database) -> str | None:
    """`None` if it has no tables yet. One that this version cannot read is refused."""
    if not database.exists():
        return None
    with explained(database, "opened"), database.reader.connect() as connection:
        if not inspect(connection).has_table("alembic_version"):
            return None
        found: str | None = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if found is not None and found > REVISION:
        raise Refusal(
            Code.BAD_SETUP,
            f"{database.name} was written by a newer Signoff: it has store format {found}, "
            f"and this one reads up to {REVISION}.",
            hint="Upgrade Signoff. The store has not been touched.",
        )
    return found
