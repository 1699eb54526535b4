"""Sealed venue keys, and accounts that are added while the server runs. The venue is the Kalshi stand-in."""

import json
import shlex
import subprocess
import sys
from decimal import Decimal

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from eth_account import Account

from signoff_console import identity
from signoff_server import entry
from signoff_server.api.metrics import exposition
from signoff_server.config import load_config
from signoff_server.desk.runtime import tasks
from signoff_server.doctor import examine
from signoff_server.venues import protocol
from signoff_server.venues.registry import connect
from signoff_server.venues.remote.sealed import Seal
from signoff_shared.api.actions import Halt, Unlock
from signoff_shared.codes import Code
from signoff_shared.sealing import unwrap
from tests.server.test_damage import roots, zero_page
from tests.support.faults import full_disk
from tests.support.rig import eventually, refused
from tests.support.stores import needs_sqlite
from tests.tools.connection import over_http
from tests.tui.driver import open_console
from tests.venues.kalshi.listings import FED
from tests.venues.kalshi.stand_in import StandIn, pem_of
from tests.venues.support import Loopback


@pytest.fixture
async def kalshi(rig, tmp_path, monkeypatch):
    monkeypatch.setattr(entry, "examine", lambda home, _, key: examine(home, rig.clock, key))
    stand_in = StandIn(rig.clock)
    stand_in.routes.lag_s = 0
    async with Loopback(stand_in) as served:
        stand_in.table = stand_in.settings(served.url, tmp_path)
        stand_in.key_file = tmp_path / stand_in.table["private_key_file"]
        flags = [f"--set {key}={value}" for key, value in stand_in.table.items() if key != "venue"]
        stand_in.add = f"account add --venue kalshi {' '.join(flags)}"
        yield stand_in
        await rig.stop()


@pytest.fixture
async def sealed(kalshi, signoff, passphrase):
    await signoff(kalshi.add)
    kalshi.key_file.unlink()
    return kalshi


async def locked(rig):
    return [each.name for each in (await rig.operator.overview()).accounts if each.locked]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


async def test_a_sealed_account_trades_at_once_and_no_file_holds_its_key(
    rig, kalshi, signoff, passphrase, tmp_path
):
    ran = await signoff(kalshi.add)
    assert "Now delete" in ran.words and "The running server has it" in ran.words
    assert "clear copy: An agent can still read" in (await signoff("doctor")).words
    kalshi.key_file.unlink()
    agent = await rig.add_agent(account="kalshi", approval="auto")
    await agent.place(10, "0.40", symbol=FED)
    assert len(kalshi.received()) == 1

    seal_key = unwrap(Seal.load(rig.home.path, "kalshi").copies, rig.key)
    await signoff(f"backup {tmp_path / 'backup.db'}")
    secret = pem_of(kalshi.key).splitlines()[1]
    for file in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        for text in (secret, secret.encode().hex(), seal_key):
            assert text.encode() not in file.read_bytes(), file
    assert (rig.home.path / "kalshi.sealed").stat().st_mode & 0o777 == 0o600


async def test_a_locked_account_says_so_sends_nothing_and_pays_its_cancels_at_unlock(
    rig, sealed, signoff, passphrase
):
    agent = await rig.add_agent(account="kalshi", approval="auto")
    await agent.place(10, "0.40", symbol=FED)
    await rig.restart()
    sealed.calls.clear()

    assert "LOCKED" in (await signoff("account list")).words
    assert b'signoff_account_locked{account="kalshi"} 1.0' in exposition(await rig.operator.overview())
    for line, status in {"status": 0, "doctor": 0, "halt": 3}.items():
        assert "signoff unlock" in (await signoff(line, status=status)).words, line
    with refused(Code.VENUE_UNAVAILABLE) as caught:
        await agent.place(10, "0.40", symbol=FED)
    assert "locked" in caught.value.cause
    await signoff("unlock", "a wrong guess", status=1)
    assert "does not open" in (await rig.act(Unlock(seal_keys={"kalshi": "00" * 32}))).unresolved[0]
    await rig.tick()
    assert sealed.calls == [] and len((await rig.operator.overview()).orders) == 1

    assert "Unlocked kalshi" in (await signoff("unlock", passphrase)).words
    assert (await rig.operator.overview()).orders == [] and await locked(rig) == []
    assert "No account is locked" in (await signoff("unlock")).words
    await signoff("audit verify")


@needs_sqlite
async def test_a_damaged_store_does_not_keep_a_halt_from_a_sealed_account(rig, sealed, signoff, passphrase):
    agent = await rig.add_agent(account="kalshi", approval="auto")
    for count in (1, 2):
        await agent.place(count, "0.40", symbol=FED)
    outside = sealed.exchange.place_outside(FED, "bid", 3, "0.40")
    await rig.stop()
    pages = roots(rig.home.store_file)
    for table in ("orders", "legs", "accounts"):
        zero_page(rig.home.store_file, pages[table])
    await rig.start()

    assert "signoff unlock" in (await signoff("halt", status=3)).words
    await signoff("unlock", passphrase, status=3)

    assert list(sealed.exchange.resting) == [outside.id]
    assert "2 resting orders canceled" in (await signoff("halt", status=3)).words


async def test_a_full_disk_does_not_keep_an_account_locked(rig, sealed, signoff, passphrase):
    agent = await rig.add_agent(account="kalshi", approval="auto")
    await agent.place(10, "0.40", symbol=FED)
    await rig.restart()
    with full_disk():
        await rig.act(Halt())
        await signoff("unlock", passphrase)
        assert await rig.desk.accounts["kalshi"].venue.open_orders() == []


async def test_an_agent_keeps_its_tools_while_its_account_is_locked(rig, sealed):
    agent, listed = await rig.add_agent(account="kalshi"), []
    for _ in range(2):
        async with over_http(rig, agent.token) as connection:
            listed.append(sorted(connection.tools))
        await rig.restart()
    assert listed[0] == listed[1] and await locked(rig) == ["kalshi"]


async def test_doctor_checks_a_sealed_key_at_the_venue_only_with_the_passphrase(
    rig, sealed, signoff, passphrase
):
    await rig.stop()
    sealed.calls.clear()
    assert "doctor --unlock" in (await signoff("doctor")).words and sealed.calls == []
    await signoff("doctor --unlock", passphrase)
    assert any(call.is_signed and call.status == 200 for call in sealed.calls)


async def test_an_edited_config_cannot_send_the_key_to_another_host(rig, sealed, signoff, passphrase):
    async with Loopback(other := StandIn(rig.clock)) as served:
        theirs = sealed.table["base_url"].rpartition("/trade-api")[0]
        edit(rig.home.config_file, theirs, served.url)
        await rig.restart()
        assert "has changed base_url" in (await signoff("unlock", passphrase, status=1)).words
        edit(rig.home.path / "kalshi.sealed", theirs, served.url)
        assert "does not open" in (await signoff("unlock", passphrase, status=1)).words
        await rig.tick()
    assert other.calls == [] and await locked(rig) == ["kalshi"]


async def test_sealing_an_account_is_no_change_of_key_but_another_key_is(rig, kalshi, signoff, passphrase):
    await signoff(f"{kalshi.add} --no-seal")
    before = rig.home.config_file.read_text()
    await signoff("account seal kalshi")
    assert rig.home.config_file.read_text() == before.replace("kalshi]\n", "kalshi]\nsealed = true\n")
    kalshi.key_file.unlink()
    assert "which stays" in (await signoff("account seal kalshi", status=1)).words
    await rig.restart()
    await signoff("unlock", passphrase)
    assert (await rig.operator.overview()).halts == []

    edit(rig.home.config_file, kalshi.key_id, "another-id")
    await rig.restart()
    await signoff("unlock", passphrase, status=3)
    assert [halt.scope.account for halt in (await rig.operator.overview()).halts] == ["kalshi"]


async def test_the_seal_follows_a_new_passphrase_a_recovery_and_a_second_operator(
    rig, sealed, signoff, passphrase, tmp_path
):
    async def unlocks(passphrase, **env):
        await rig.restart()
        assert "Unlocked kalshi" in (await signoff("unlock", passphrase, **env)).words

    def code_in(ran):
        return next(word for word in ran.output.split() if word.count("-") == 7)

    await signoff("operator passphrase", passphrase, "a second one")
    await unlocks("a second one")
    code = rig.recovery_code
    for _ in range(2):  # the second code is one that the seal was not made for
        rig.home.operator_file.unlink()
        code = code_in(await signoff("operator recover ana", code, "a third one"))
    await unlocks("a third one")

    ben = {"SIGNOFF_OPERATOR_FILE": tmp_path / "ben.json"}
    added = await signoff(f"operator add ben --out {tmp_path / 'ben.json'}", "a third one")
    await signoff("operator recover", code_in(added), "that of ben", **ben)
    await unlocks("that of ben", **ben)
    assert len(Seal.load(rig.home.path, "kalshi").copies) == 4  # a key and a code each
    await signoff("operator revoke ben", "a third one")
    copies = Seal.load(rig.home.path, "kalshi").copies
    assert len(copies) == 2 and unwrap(copies, rig.key) is None


async def test_a_file_that_another_account_needs_is_not_to_be_deleted_yet(kalshi, signoff, passphrase):
    await signoff(f"{kalshi.add} --no-seal")
    assert "Seal that one too" in (await signoff(f"{kalshi.add} second")).words
    assert f"Now delete {kalshi.key_file}" in (await signoff("account seal kalshi", COLUMNS=300)).words


async def test_with_no_passphrase_nothing_is_sealed_and_it_says_so(rig, kalshi, signoff):
    assert "NOT sealed, since your operator key has no passphrase" in (await signoff(kalshi.add)).words
    assert "operator passphrase" in (await signoff("account seal kalshi", status=1)).words
    await rig.restart()
    assert await locked(rig) == []


async def test_a_server_under_its_own_user_finds_the_account_and_is_sealed_only_if_asked(
    rig, kalshi, signoff, passphrase, tmp_path, monkeypatch
):
    monkeypatch.setattr(tasks, "RETRY_S", 0.02)
    await rig.restart()
    elsewhere = rig.home.operator_file.rename(tmp_path / "mine.json")
    assert (await signoff(f"{kalshi.add} --json")).json["sealed"] is False

    async def has_it():
        return len((await rig.operator.overview()).accounts) == 2

    await eventually(has_it)
    await signoff("account seal kalshi")
    await rig.restart()
    assert "Unlocked" in (await signoff("unlock", passphrase, SIGNOFF_OPERATOR_FILE=elsewhere)).words


async def test_a_lost_seal_locks_only_its_own_account(rig, sealed, signoff):
    (rig.home.path / "kalshi.sealed").write_text("{")
    await rig.restart()
    await (await rig.add_agent(account="paper", approval="auto")).place()
    assert len(rig.received()) == 1
    for line in ("unlock", "doctor"):
        assert "account seal kalshi" in (await signoff(line, status=1)).words


async def test_the_console_unlocks_with_its_one_prompt_and_after_a_restart_with_a_key(
    rig, sealed, passphrase
):
    await rig.restart()
    mine = identity.Identity.load(rig.home.operator_file)
    async with open_console(rig, identity=mine, first_sees="Your passphrase unlocks kalshi") as console:
        await console.type(passphrase)
        await console.press("enter")
        await console.sees("Unlocked kalshi")
        await rig.restart()
        await console.sees("LOCKED", "L unlocks · No order on kalshi")
        await console.press("L")
        await console.no_longer_sees("L unlocks · No order on kalshi")
    assert await locked(rig) == []


async def test_a_new_live_account_has_a_daily_loss_cap_and_keeps_what_is_set_later(rig, kalshi, signoff):
    async def caps():
        return {
            each.name: each.limits.max_daily_loss_usd for each in (await rig.operator.overview()).accounts
        }

    live = kalshi.add.replace("=demo", "=live")
    await signoff(kalshi.add)
    await signoff(f"{live} asked --set initial_daily_loss_usd=40")
    table = kalshi.table | {"environment": "live"}
    with rig.home.config_file.open("a") as file:
        file.write("[accounts.by-hand]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items()))
    await rig.restart()
    assert await caps() == {"paper": None, "kalshi": None, "asked": Decimal(40), "by-hand": Decimal(250)}

    await rig.set_limits("by-hand", max_daily_loss_usd=None)
    edit(rig.home.config_file, '"demo"', '"live"')
    await rig.restart()
    assert await caps() == {"paper": None, "kalshi": Decimal(250), "asked": Decimal(40), "by-hand": None}
    await signoff("audit verify")


HEX_KEY, SOLANA = "ab" * 32, Ed25519PrivateKey.generate()
KEYED = {
    "kalshi": ("environment=live key_id=k1 private_key_file=key", pem_of(Ed25519PrivateKey.generate())),
    "polymarket": (
        f"environment=live wallet_type=key wallet={Account.from_key(HEX_KEY).address} private_key_file=key",
        HEX_KEY,
    ),
    "nord": (
        "environment=demo account_id=7 trading=yes wallet_key_file=key",
        str(list(SOLANA.private_bytes_raw() + SOLANA.public_key().public_bytes_raw())),
    ),
    "parlayx": ("exchange=kalshi key_id=k1 private_key_file=key", HEX_KEY),
    "sphinx": ("environment=demo command=sphinx-mcp credential_passed_as=KEY credential_file=key", "sk-1"),
}


async def test_every_venue_is_the_same_account_sealed_and_offers_the_same_locked(rig, signoff, passphrase):
    """No server runs, and connecting calls no venue."""
    await rig.stop()
    home = rig.home.path
    abilities = [kind for name, kind in vars(protocol).items() if name.startswith("Has")]
    for venue, (sets, secret) in KEYED.items():
        (home / "key").write_text(secret)
        await signoff(f"account add --venue {venue} " + " ".join(f"--set {x}" for x in shlex.split(sets)))
        settings, seal = load_config(rig.home.config_file).accounts[venue], Seal.load(home, venue)
        clear = connect(venue, settings.model_copy(update={"sealed": False}), home, rig.clock)
        (home / "key").unlink()
        shut = connect(venue, settings, home, rig.clock)
        opened = connect(venue, seal.open(venue, settings, unwrap(seal.copies, rig.key)), home, rig.clock)

        assert opened.fingerprint == clear.fingerprint, venue
        assert shut.venue.capabilities == clear.venue.capabilities, venue
        for kind in abilities:
            assert isinstance(shut.venue, kind) == isinstance(clear.venue, kind), (venue, kind)
        with refused(Code.VENUE_UNAVAILABLE):
            await shut.venue.open_orders()
        for each in (clear, shut, opened):
            await each.venue.close()
    with refused(Code.BAD_SETUP):
        seal.open("sphinx", settings.model_copy(update={"command": ["other"]}), unwrap(seal.copies, rig.key))


@pytest.mark.skipif(sys.platform != "linux", reason="it asks Linux")
def test_the_command_closes_its_memory_and_leaves_no_core_file():
    script = (
        "import atexit, ctypes, resource; from signoff_console.__main__ import main;"
        "atexit.register(lambda: print(ctypes.CDLL(None).prctl(3, 0, 0, 0, 0), resource.getrlimit(4)));"
        "main()"
    )  # PR_GET_DUMPABLE and RLIMIT_CORE
    ran = subprocess.run(
        [sys.executable, "-c", script, "--version"], capture_output=True, text=True, check=True
    )
    assert ran.stdout.splitlines()[-1] == "0 (0, 0)"
