"""`signoff account add`. It calls no venue, so these need no stand-in."""

import os
import pty
import shlex
import sys
import tomllib

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_console.cli import accounts, prompts
from signoff_server.config import DEFAULT_CONFIG, load_config
from signoff_shared.home import Home
from tests.venues.kalshi.stand_in import pem_of

HEX_KEY = "ab" * 32
WALLET = "0x" + "12" * 20
KALSHI = "account add --venue kalshi --set environment=demo --set key_id=k1"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The working folder holds a key of each kind."""
    home = Home(tmp_path / "home")
    home.path.mkdir()
    home.config_file.write_text(DEFAULT_CONFIG)
    (tmp_path / "my key.pem").write_text(pem_of(Ed25519PrivateKey.generate()))
    (tmp_path / "hex.key").write_text(HEX_KEY)
    monkeypatch.setenv("SIGNOFF_HOME", str(home.path))
    monkeypatch.chdir(tmp_path)
    return home


def table(home, name):
    load_config(home.config_file)
    return tomllib.loads(home.config_file.read_text(encoding="utf-8-sig"))["accounts"][name]


async def test_the_questions_lead_to_a_read_only_account_with_an_expiry(command, home, tmp_path):
    ran = await command("account add", "Kalshi", "", " LIVE ", "k1", "'my key.pem'", "", "")

    assert table(home, "kalshi") == {
        "venue": "kalshi",
        "environment": "live",
        "key_id": "k1",
        "private_key_file": str(tmp_path / "my key.pem"),
        "order_expiry_s": 3600,
        "initial_daily_loss_usd": 250,
        "trading": False,
    }
    assert "read-only until" in ran.words and "Kalshi cancels each 1 h" in ran.words


@pytest.mark.parametrize(
    ("answer", "written"), [("$1,000", 1000), ("12.50", "12.5"), ("None", "none"), ("0", 0)]
)
async def test_a_live_account_is_asked_for_its_daily_loss_cap(command, home, answer, written):
    await command("account add", "kalshi", "", "live", "k1", "my key.pem", "", "yes", answer)

    assert table(home, "kalshi")["initial_daily_loss_usd"] == written


async def test_paper_on_real_prices_is_asked_for_no_key(command, home):
    await command("account add", "polymarket", "dry", "paper", "no")

    assert table(home, "dry") == {"venue": "polymarket", "environment": "paper"}


SETS = {
    "paper": "spot_usd='$2,500.50' moves=no",
    "kalshi": "environment=demo key_id=k1 'private_key_file=my key.pem'",
    "polymarket": f"environment=live private_key_file=hex.key wallet={WALLET}",
    "nord": "environment=demo account_id=7",
    "parlayx": "exchange=limitless key_id=k1 private_key_file=hex.key",
    "sphinx": "environment=demo 'command=sphinx-mcp --profile \"my desk\"'",
}


async def test_every_venue_can_be_added_without_a_question(command, home):
    for venue in SETS:
        flags = " ".join(f"--set {shlex.quote(each)}" for each in shlex.split(SETS[venue]))
        added = (await command(f"account add --venue {venue} {flags} --json")).json
        assert table(home, added["name"])["venue"] == venue
        assert added["can_trade"] == (venue == "paper")

    assert table(home, "paper-2") == {"venue": "paper", "moves": False, "spot_usd": "2500.5"}
    assert table(home, "polymarket")["order_expiry_s"] == 3600
    assert "order_expiry_s" not in table(home, "parlayx")  # Limitless has none
    assert table(home, "sphinx")["command"] == ["sphinx-mcp", "--profile", "my desk"]


async def test_trading_is_on_only_when_asked_for(command, home, tmp_path):
    key = (tmp_path / "my key.pem").read_text()
    flags = "--set private_key_env=MY_KEY --set Trading=Yes --set order-expiry-s='2 hours'"
    ran = await command(f"{KALSHI} {flags}", MY_KEY=key)

    added = table(home, "kalshi")
    assert (added["trading"], added["order_expiry_s"], added["private_key_env"]) == (True, 7200, "MY_KEY")
    assert key.splitlines()[1] not in ran.output + home.config_file.read_text()


async def test_what_was_there_stays_byte_for_byte(command, home, tmp_path):
    before = '\ufeff# é\r\n[accounts.paper]\r\nvenue = "paper"\r\n[alerts]\r\nurls = []  # no end'.encode()
    (real := tmp_path / "dotfiles.toml").write_bytes(before)
    real.chmod(0o640)
    home.config_file.unlink()
    home.config_file.symlink_to(real)

    await command("account add a.b --venue paper")

    assert real.read_bytes() == before + b'\r\n\r\n[accounts."a.b"]\r\nvenue = "paper"\r\n'
    assert home.config_file.is_symlink() and real.stat().st_mode & 0o777 == 0o640


async def test_bad_input_is_named_changes_nothing_and_is_not_repeated(command, home, tmp_path):
    (home.path / "hex.key").write_text(HEX_KEY)
    keyed = f"{KALSHI} --set 'private_key_file=my key.pem'"
    for line, said in {
        "account add --venue kalshy": "Did you mean kalshi?",
        "account add PAPER --venue paper": "already has an account",
        "account add 'a b' --venue paper": "A name is up to 32",
        "account add --venue kalshi": "environment: it is needed",
        "account add --venue kalshi --set environment=prod": "'demo', 'live' or 'paper'",
        KALSHI: "private_key_file and private_key_env are both missing",
        f"{KALSHI} --set private_key={HEX_KEY}": "private_key is a secret",
        f"{KALSHI} --set private_key_file={HEX_KEY}": "no such file",
        f"{KALSHI} --set private_key_file={HEX_KEY * 30}": "no such file",
        f"{KALSHI} --set private_key_env={HEX_KEY}": "Give its name",
        f"{KALSHI} --set {HEX_KEY}": "not KEY=VALUE",
        f"{KALSHI} name {HEX_KEY}": "more arguments",
        f"{KALSHI} --set private_key_file=hex.key": "Give the whole path",
        f"{KALSHI} --set private_key_file={tmp_path}/hex.key": "private key",
        f"{keyed} --set key_id=k2": "set twice",
        f"{keyed} --set tradign=yes": "Did you mean trading?",
        f"{keyed} --set trading=maybe": "answer yes or no",
        f"{keyed} --set order_expiry_s=1,5": "like 3600",
        f"{keyed} --set order_expiry_s=500ms": "like 3600",
        f"{keyed} --set order_expiry_s=5": "greater than or equal to 60",
        f"{keyed} --set 'base_url=https://a\ntrading = true'": "line break",
    }.items():
        ran = await command(line, status=1)
        assert said in ran.words and HEX_KEY not in ran.output, line
    assert "no answer" in (await command("account add", "kalshi", "", status=1)).words
    assert home.config_file.read_text() == DEFAULT_CONFIG


async def test_a_file_that_cannot_take_a_table_is_left_alone(command, home):
    for text, said in {
        'accounts = { paper = { venue = "paper" } }\n': "Add this to it yourself",
        "[accounts.paper\n": "not valid TOML",
    }.items():
        home.config_file.write_text(text)
        assert said in (await command("account add --venue paper", status=1)).words
        assert home.config_file.read_text() == text
    home.config_file.unlink()
    assert "signoff init" in (await command("account add --venue paper", status=1)).words


async def test_a_disk_that_fills_leaves_no_half_table(command, home, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)

    assert "No space left" in (await command("account add --venue paper", status=1)).words
    assert home.config_file.read_text() == DEFAULT_CONFIG


def test_in_a_terminal_a_mistake_is_asked_again_and_other_answers_are_kept(home, monkeypatch, capsys):
    from signoff_server import entry

    first = ["demo!", "demo", "k1", "nowhere.pem", "hex.key", "8h", ""]  # hex.key is no Kalshi key
    second = ["", "", "my\\ key.pem", "", "y"]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, "".join(f"{line}\n" for line in first + second).encode())
    monkeypatch.setattr(prompts, "_drop_keys_typed_ahead", lambda: None)
    with os.fdopen(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        entry.add_account(home, "k", "kalshi", {}, accounts._AtTheKeyboard())
    os.close(keyboard)

    added = table(home, "k")
    assert (added["key_id"], added["order_expiry_s"], added["trading"]) == ("k1", 8 * 3600, True)
    assert "Enter keeps an earlier answer" in " ".join(capsys.readouterr().err.split())
