"""Secrets that `account add` takes at a hidden prompt or from a variable. It calls no venue."""

import asyncio

import pytest

from signoff_server import entry
from signoff_server.config import load_config
from signoff_server.venues.remote.sealed import Seal
from signoff_shared.codes import Code
from signoff_shared.sealing import unwrap
from tests.support.rig import Rig, refused

SECRET, OTHER, KEY_ID = "ab" * 32, "cd" * 32, "PKEXAMPLE"
NOWHERE = {"base_url": "http://127.0.0.1:9", "data_url": "http://127.0.0.1:9"}
ALPACA = {"environment": "demo", "key_id": KEY_ID, "trading": "no", **NOWHERE}


class Typist:
    is_at_terminal = True

    def __init__(self, *hidden, shown=()):
        self.hidden, self.shown, self.told = list(hidden), list(shown), []
        self.tell = self.told.append

    def ask(self, question, usual, *, is_optional):
        return self.shown.pop(0) if self.shown else ""

    def ask_hidden(self, question):
        return self.hidden.pop(0) if self.hidden else ""


@pytest.fixture
def idle(tmp_path):
    """A home whose server never starts."""
    return Rig(tmp_path / "home")


def add(rig, typist, venue="alpaca", given=ALPACA):
    return entry.add_account(rig.home, "a", venue, given, typist, seals=True)


def unsealed(rig, name="secret_key"):
    seal, settings = Seal.load(rig.home.path, "a"), load_config(rig.home.config_file).accounts["a"]
    return seal.open("a", settings, unwrap(seal.copies, rig.key)).secret(name, rig.home.path)


@pytest.mark.parametrize(
    ("venue", "given", "name"),
    [
        ("alpaca", ALPACA, "secret_key"),
        ("parlayx", {"exchange": "limitless", "key_id": "k1"}, "private_key"),
        ("polymarket", {"environment": "live", "wallet_type": "key"}, "private_key"),
        ("sphinx", {"environment": "demo", "base_url": "http://127.0.0.1:9"}, "credential"),
    ],
)
def test_a_pasted_secret_is_only_in_the_seal(idle, venue, given, name):
    added = add(idle, Typist(f' "{SECRET}" '), venue, given)

    assert unsealed(idle, name) == SECRET and added.sealed.clear_files == []
    assert not any(SECRET.encode() in path.read_bytes() for path in idle.home.path.glob("*.*"))


def test_slips_are_named_and_asked_again(idle):
    typist = Typist(KEY_ID, "two words", SECRET, shown=["Paper", "demo", "Ab1" * 14, KEY_ID])
    add(idle, typist, given=NOWHERE)

    wanted = ["so write demo", "looks like the secret", "That is the key_id", "has a space"]
    assert [words for words, said in zip(wanted, typist.told, strict=True) if words in said] == wanted
    assert unsealed(idle) == SECRET


@pytest.mark.parametrize("typist", [Typist("", shown=["$MY_SECRET"]), Typist("$MY_SECRET")])
def test_a_variable_can_be_named_instead_and_is_sealed_too(idle, typist, monkeypatch):
    monkeypatch.setenv("MY_SECRET", SECRET)

    assert add(idle, typist).sealed.clear_variables == ["MY_SECRET"]
    assert unsealed(idle) == SECRET


def test_a_pasted_secret_is_replaced_by_pasting_and_survives_a_slip(idle):
    add(idle, Typist(SECRET))
    with refused(Code.INVALID_ARGUMENT):
        entry.seal_account(idle.home, "a", Typist(""))
    with refused(Code.BAD_SETUP) as caught:
        entry.seal_account(idle.home, "a")
    assert "in a terminal" in caught.value.hint and unsealed(idle) == SECRET

    entry.seal_account(idle.home, "a", Typist(OTHER))
    assert unsealed(idle) == OTHER


async def test_an_agent_on_a_spot_account_is_told_of_plain(idle, command):
    await asyncio.to_thread(add, idle, Typist(SECRET))
    async with idle:  # the account stays locked, so its venue is not called
        on_spot = await command("agent add a --account a", SIGNOFF_HOME=idle.home.path)
        on_paper = await command("agent add b --account paper", SIGNOFF_HOME=idle.home.path)
        toolsets = [agent.toolset for agent in (await idle.operator.overview()).agents]

    assert "--toolset plain" in on_spot.words and "--toolset plain" not in on_paper.words
    assert toolsets == ["sphinx", "sphinx"]
