import asyncio
import resource
import sqlite3
import stat
import time
from contextlib import closing, contextmanager
from shutil import rmtree

import pytest

from signoff_server import entry
from signoff_server.desk.approval import submit
from signoff_server.desk.context import account
from signoff_server.desk.runtime import backups
from signoff_server.store import postgres
from signoff_shared.api.actions import Resume
from signoff_shared.codes import Code
from tests.support.faults import Hold
from tests.support.rig import FROZEN_PAPER, Rig, refused
from tests.support.stores import POSTGRES, needs_postgres, needs_sqlite, new_database, roots, zero_page


@pytest.fixture
async def backup(rig, tmp_path):
    """Of a desk that holds 10 contracts and has request 2 waiting. After it, that request is sent."""
    agent = await rig.add_agent()
    await rig.approve(await agent.place(10))
    waiting = await agent.place(20)
    await asyncio.to_thread(entry.back_up, rig.home, tmp_path / "monday.backup")
    await rig.approve(waiting)
    return tmp_path / "monday.backup"


async def restore(rig, backup):
    await rig.stop()
    if POSTGRES:
        rig.home.config_file.write_text(new_database() + FROZEN_PAPER)
    return entry.restore(rig.home, backup).replaced


async def test_a_restored_desk_is_halted_reconciles_first_and_sends_nothing_twice(rig, backup):
    await rig.set_fault("down")
    await restore(rig, backup)
    await rig.start()

    overview = await rig.operator.overview()
    assert (overview.state, overview.waiting) == ("halted", [])
    assert "restored from a backup" in overview.halts[0].reason
    assert [request.state for request in overview.in_flight] == ["unknown"]
    with refused(Code.VENUE_UNAVAILABLE):
        await rig.act(Resume())

    await rig.venue.set_fault("none")
    await rig.act(Resume())
    [position] = (await rig.operator.overview()).positions
    assert {holder.agent: holder.count for holder in position.holders} == {"scout": 30}
    assert (await rig.operator.story(2)).request.outcome == "20 filled"
    await rig.restart()
    request = await (await rig.add_agent("later", approval="auto")).place(5)
    assert (request.pending_id, request.state, len(rig.received())) == (3, "accepted", 3)
    assert entry.verify_store(rig.home, None).ok


async def test_what_was_approved_in_the_backup_reads_placed_only_if_it_was(rig, tmp_path, monkeypatch):
    monkeypatch.setattr(account, "READ_TIMEOUT_S", 60)  # the send is held for as long as a backup takes
    monkeypatch.setattr(submit, "ANSWER_WAIT_S", 60)
    agent, hold = await rig.add_agent(approval="auto"), Hold(rig.venue, "prepare")
    placing = asyncio.create_task(agent.place())
    await hold.reached.wait()
    await (await rig.add_agent("slow")).place()
    await asyncio.to_thread(entry.back_up, rig.home, tmp_path / "backup")
    hold.release()
    assert (await placing).state == "accepted"

    await restore(rig, tmp_path / "backup")
    await rig.start()
    outcomes = [(await rig.operator.story(number)).request.outcome for number in (1, 2)]
    assert outcomes == ["10 filled", "voided, not placed"] and entry.verify_store(rig.home, None).ok


@needs_sqlite
async def test_the_replaced_store_is_kept_and_a_backup_copied_by_hand_is_halted_too(rig, backup):
    backup = backup.rename(rig.home.path / "signoff.db.monday")
    replaced = await restore(rig, backup)
    with closing(sqlite3.connect(replaced / "signoff.db")) as old:
        assert old.execute("SELECT count(*) FROM orders").fetchone() == (2,)

    rig.home.store_file.write_bytes(backup.read_bytes())
    await rig.start()
    assert (await rig.operator.overview()).state == "halted"


async def test_nothing_is_overwritten_or_restored_under_a_running_server(rig, backup):
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    with refused(Code.ALREADY_EXISTS):
        entry.back_up(rig.home, backup)
    with refused(Code.NOT_FOUND):
        entry.back_up(rig.home, backup.parent / "missing" / "new")
    with refused(Code.ALREADY_EXISTS):
        await asyncio.to_thread(entry.restore, rig.home, backup)


async def test_a_file_that_is_damaged_or_no_backup_changes_nothing(rig, backup, tmp_path):
    await rig.stop()
    head, whole = entry.verify_store(rig.home, None).head, backup.read_bytes()
    torn_at = whole.index(b"Added agent scout") // 4096 * 4096
    for content, code in (
        (b"", Code.BAD_SETUP),
        (b"seq,at,kind\n" * 100, Code.STORE_UNAVAILABLE),
        (whole[: len(whole) // 2], Code.STORE_UNAVAILABLE),
        (whole[:torn_at] + b"\xff" * 4096 + whole[torn_at + 4096 :], Code.STORE_UNAVAILABLE),
        (whole.replace(b"Added agent scout", b"Added agent scoot"), Code.JOURNAL_MISMATCH),
    ):
        (tmp_path / "bad").write_bytes(content)
        with refused(code):
            entry.restore(rig.home, tmp_path / "bad")
    assert entry.verify_store(rig.home, None).head == head


@needs_sqlite
@pytest.mark.parametrize("way", ["restore", "copy"])
async def test_a_backup_brings_a_lost_home_back_and_holds_no_secret(rig, tmp_path, way):
    await (await rig.add_agent(approval="auto")).place(10)
    kept = {"sphinx-1.json": b"[]", "real.sealed": b"{}"}
    for name, content in (kept | {"real.key": b"hunter2"}).items():
        (rig.home.path / name).write_bytes(content)
    with closing(sqlite3.connect(rig.home.path / "parlayx-kalshi-1.db")) as account_file:
        account_file.executescript("PRAGMA journal_mode=WAL; CREATE TABLE sends AS SELECT 'still in its log'")
        rig.home.config_file.write_text(FROZEN_PAPER + '# hunter2\n[alerts]\nurls = ["json://a:hunter2@b"]\n')
        assert await asyncio.to_thread(entry.back_up, rig.home, tmp_path / "backup") == []
    content = (tmp_path / "backup").read_bytes()
    assert b"hunter2" not in content and rig.identity.token.encode() not in content

    await rig.stop()
    rmtree(rig.home.path)
    if way == "restore":
        entry.restore(rig.home, tmp_path / "backup")
    else:
        rig.home.path.mkdir()
        rig.home.config_file.write_text(FROZEN_PAPER)
        rig.home.store_file.write_bytes(content)
    await rig.start()

    assert [(position.count, position.side) for position in await rig.venue.positions()] == [(10, "yes")]
    assert {name: (rig.home.path / name).read_bytes() for name in kept} == kept
    with closing(sqlite3.connect(rig.home.path / "parlayx-kalshi-1.db")) as account_file:
        assert account_file.execute("SELECT * FROM sends").fetchall() == [("still in its log",)]


async def test_a_seal_or_account_file_that_is_cut_short_gives_way_to_the_backups(rig, tmp_path):
    whole = {"real.sealed": b'{"secrets": "00"}', "sphinx-1.json": b"[1, 2]", "newer.sealed": b"{}"}
    for name, content in whole.items():
        (rig.home.path / name).write_bytes(content)
    await asyncio.to_thread(entry.back_up, rig.home, tmp_path / "backup")
    for name in ("real.sealed", "sphinx-1.json"):
        (rig.home.path / name).write_bytes(whole[name][:-2])
    whole["newer.sealed"] = b'{"copies": {}}'
    (rig.home.path / "newer.sealed").write_bytes(whole["newer.sealed"])
    notes = await asyncio.to_thread(entry.back_up, rig.home, tmp_path / "second")
    assert ["NOT in it" in note for note in notes] == [True, True]

    await restore(rig, tmp_path / "backup")

    assert {name: (rig.home.path / name).read_bytes() for name in whole} == whole


@needs_sqlite
async def test_another_desks_paper_account_is_set_aside(backup, tmp_path):
    async with Rig(tmp_path / "new") as new:
        pass
    restored = entry.restore(new.home, backup)
    assert len(new.received()) == 1 and (restored.replaced / "paper-paper.db").exists()


@needs_sqlite
async def test_a_backup_copied_over_a_crashed_store_is_not_mixed_with_its_log(rig, backup):
    log = rig.home.path / "signoff.db-wal"
    left_by_a_crash = log.read_bytes()
    await rig.stop()
    log.write_bytes(left_by_a_crash)
    rig.home.store_file.write_bytes(backup.read_bytes())
    await rig.start()
    assert "restored from a backup" in (await rig.operator.overview()).halts[0].reason


@contextmanager
def no_file_over(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@needs_sqlite
async def test_a_backup_or_restore_that_fails_says_why_and_leaves_nothing(rig, backup, tmp_path):
    await rig.stop()
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for command, file in ((entry.back_up, tmp_path / "new"), (entry.restore, backup)):
        with no_file_over(60_000), refused(Code.STORE_UNAVAILABLE) as caught:
            command(rig.home, file)
        assert f"{file} " in caught.value.cause and "cannot be written" in caught.value.cause
        assert "restore" not in caught.value.hint.lower()
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path != rig.home.path} == before

    zero_page(rig.home.store_file, roots(rig.home.store_file)["orders"])
    with refused(Code.STORE_UNAVAILABLE) as caught:
        entry.back_up(rig.home, tmp_path / "new")
    assert caught.value.cause.startswith(f"{rig.home.store_file} is damaged")
    assert not (tmp_path / "new").exists()
    entry.restore(rig.home, backup)
    assert entry.verify_store(rig.home, None).ok


@needs_postgres
async def test_a_database_that_holds_a_store_is_not_restored_over(rig, backup):
    await rig.stop()
    with refused(Code.ALREADY_EXISTS):
        entry.restore(rig.home, backup)


@needs_postgres
async def test_a_slow_restore_keeps_its_lock_and_leaves_no_stale_file_to_start_from(rig, backup, monkeypatch):
    verify = backups.verify_stored
    monkeypatch.setitem(postgres._WRITER_SETTINGS, "idle_session_timeout", "300ms")
    monkeypatch.setattr(backups, "verify_stored", lambda *given: time.sleep(0.5) or verify(*given))
    rig.home.store_file.write_text("the store from before the move")

    replaced = await restore(rig, backup)

    assert entry.verify_store(rig.home, None).ok
    assert (replaced / "signoff.db").exists() and not rig.home.store_file.exists()
