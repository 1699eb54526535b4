"""Keys, the checkup and the account file."""

import json
import sqlite3
from contextlib import closing

import pytest
from pydantic import ValidationError

from signoff_server.venues.protocol import Refused
from signoff_shared.codes import Code
from tests.support.rig import refused
from tests.venues.parlayx.exchange import Declined
from tests.venues.parlayx.stand_in import SEED, check_signature
from tests.venues.support import specs


def test_the_stand_in_takes_the_sdks_recorded_signatures_and_no_altered_one():
    vectors = json.loads((specs("parlayx") / "signing-vectors.json").read_text())
    for request in vectors["requests"]:
        headers, body = request["headers"], request["body"].encode()
        rest = (headers, body, int(headers.get("px-timestamp", 0)), vectors["seed_hex"])
        check_signature(request["method"], request["target"], *rest)
        with pytest.raises(Declined):
            check_signature("DELETE", request["target"], *rest)


async def test_a_key_is_read_as_people_save_it_and_never_quoted(on, monkeypatch):
    harness = await on("kalshi")
    fingerprint = harness.connection.fingerprint
    (harness.home / "windows.txt").write_text(f"0x{SEED}\r\n", encoding="utf-8-sig")
    await harness.restart(private_key_file="windows.txt")
    assert await harness.cash_usd() == 1000 and harness.connection.fingerprint == fingerprint

    monkeypatch.setenv("KEY", SEED[:-1])
    with refused(Code.BAD_SETUP) as caught:
        await harness.restart(private_key_file=None, private_key_env="KEY")
    assert "64 hex digits" in caught.value.cause and SEED[:20] not in caught.value.cause
    with pytest.raises(ValidationError, match="Limitless"):
        await harness.restart(exchange="limitless", order_expiry_s=600)


async def test_the_checkup_names_a_wrong_key_a_read_only_one_and_a_wrong_clock(on):
    harness = await on("prophetx")

    async def failed():
        return {each.check: each for each in await harness.venue.checkup() if each.verdict == "failed"}

    harness.stand_in.capabilities = []
    assert "trade capability" in (await failed())["key"].fix
    harness.stand_in.clock = lambda: harness.clock() - 45 * 10**9
    assert "45 s ahead" in (await failed())["clock"].detail
    (harness.home / "other.key").write_text("08" * 32)
    await harness.restart(private_key_file="other.key")
    assert "UNAUTHORIZED" in (await failed())["key"].detail
    with refused(Code.VENUE_UNAVAILABLE) as caught:
        await harness.venue.positions()
    assert "signoff doctor" in caught.value.hint
    assert list(harness.home.glob("*.db")) == []


async def test_with_an_account_file_that_cannot_be_written_nothing_is_sent_and_a_cancel_still_is(on):
    harness = await on("polymarket")
    order, prepared = await harness.place(harness.resting()), await harness.prepare(harness.resting())
    [path] = harness.home.glob("parlayx-polymarket-*.db")
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        answer = await harness.venue.send(prepared)
        assert isinstance(answer, Refused) and answer.code is Code.NEVER_SENT and path.name in answer.reason
        assert (await harness.venue.cancel(order.ref, order.market_ref)).status == "canceled"
    assert await harness.received() == 1
