import asyncio
import socket

import pytest

from signoff_server.entry import examine_home, verify_store
from signoff_server.store.engines import postgres_url
from signoff_shared.codes import Code
from tests.support.rig import refused
from tests.support.stores import needs_postgres, run_as_admin


@pytest.mark.parametrize(
    ("typed", "password", "query"),
    [
        ("postgresql://me@a,b/desk", None, {"host": "a,b", "port": "5432,5432"}),
        ("postgres://me:p,w@a:6000, b/desk", "p,w", {"host": "a,b", "port": "6000,5432"}),
        (
            "postgresql://me:p/w@[::1]:1,10.0.0.2:2/desk?sslmode=require",
            "p/w",
            {"host": "::1,10.0.0.2", "port": "1,2", "sslmode": "require"},
        ),
        ("postgresql://me:p,w@a/desk", "p,w", {}),
        ("postgresql://me@/desk?host=a,b&port=1,2", None, {"host": "a,b", "port": "1,2"}),
    ],
)
def test_several_hosts_are_read_as_libpq_reads_them(typed, password, query):
    url = postgres_url(typed)
    assert (url.username, url.password, url.database, url.query) == ("me", password, "desk", query)


@needs_postgres
async def test_a_host_that_is_down_is_passed_over(rig):
    await rig.stop()
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        hosts = f"@127.0.0.1:{down.getsockname()[1]},"
        rig.home.config_file.write_text(rig.home.config_file.read_text().replace("@", hosts))
        await rig.start()
        assert (await (await rig.add_agent(approval="auto")).place()).state == "accepted"


@needs_postgres
async def test_a_database_that_only_reads_is_refused_by_name(rig):
    await rig.stop()
    name = rig.desk.store.database.writer.url.database
    run_as_admin(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    with refused(Code.STORE_UNAVAILABLE) as caught:
        verify_store(rig.home, None)
    assert "read-only replica" in caught.value.cause and "primary" in caught.value.hint
    findings = (await asyncio.to_thread(examine_home, rig.home)).home
    assert [each.verdict for each in findings if each.check == "store"] == ["failed"]
