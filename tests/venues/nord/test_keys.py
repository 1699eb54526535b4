"""Keys, sessions, and what is refused before anything is signed."""

import json
from decimal import Decimal as D

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import ValidationError

from signoff_server.venues.nord.sessions import address_of, read_key
from signoff_server.venues.nord.settings import NordSettings
from signoff_server.venues.nord.venue import connect
from signoff_shared.codes import Code
from tests.support.rig import ManualClock, refused
from tests.venues.nord.engine import BTC
from tests.venues.nord.harness import SESSION, WALLET, keypair
from tests.venues.nord.standin import base58

ALIKE = {"venue": "nord", "environment": "live", "account_id": 0}


async def verdicts(harness):
    return {finding.check: finding for finding in await harness.venue.checkup()}


def test_a_key_is_read_as_wallets_and_solana_keygen_write_it(tmp_path):
    def fingerprint(text):
        (tmp_path / "key").write_text(text, encoding="utf-8")
        return connect(NordSettings(**ALIKE, wallet_key_file="key"), tmp_path, ManualClock()).fingerprint

    pair = keypair(WALLET)
    spellings = [json.dumps(list(pair), indent=2), f"\ufeff{base58(pair)}\r\n"]
    assert len({fingerprint(text) for text in spellings}) == 1
    assert fingerprint(base58(keypair(SESSION))) != fingerprint(base58(pair))

    for text in (
        address_of(WALLET),
        base58(pair)[:-1] + "2",
        "ripple melon " * 6,
        "[1, 2, 3",
        "[1.5]",
        pair.hex(),
    ):
        with refused(Code.BAD_SETUP) as caught:
            fingerprint(text)
        assert text not in caught.value.cause + caught.value.hint


def test_leading_zero_bytes_survive_base58():
    keys = (Ed25519PrivateKey.from_private_bytes(number.to_bytes(32)) for number in range(5000))
    key = next(key for key in keys if key.public_key().public_bytes_raw()[0] == 0)
    assert address_of(read_key("It", base58(keypair(key)))) == base58(key.public_key().public_bytes_raw())
    assert base58(b"Hello World!") == "2NEpo7TZRRrLZSi2U"  # the example of base58's specification


@pytest.mark.parametrize(
    ("more", "cause"),
    [({"trading": True}, "trading needs"), ({"wallet_key_env": "A", "session_key_file": "b"}, "not both")],
)
def test_trading_takes_exactly_one_key(more, cause):
    with pytest.raises(ValidationError, match=cause):
        NordSettings(**ALIKE, **more)


@pytest.mark.parametrize("url", ["https://zo-mainnet.n1.xyz", "https://API-mainnet.n1.xyz.:443/"])
def test_a_demo_account_cannot_point_at_real_money(url):
    NordSettings(**ALIKE, base_url=url)
    NordSettings(**ALIKE | {"environment": "demo"}, base_url=url.replace("mainnet", "devnet"))
    with pytest.raises(ValidationError, match="real money"):
        NordSettings(**ALIKE | {"environment": "demo"}, base_url=url)


async def test_with_the_wallet_s_key_a_session_is_opened_once_and_renewed(harness):
    sessions = harness.engine.sessions
    assert (await harness.venue.session()).problem is None and (await verdicts(harness))[
        "key"
    ].verdict == "ok"
    assert sessions == {}

    order = await harness.place(harness.resting())
    await harness.restart()
    await harness.place(harness.resting())
    [(_, expires_s)] = sessions.values()
    assert 12 * 3600 < expires_s - harness.engine.now_s <= 24 * 3600

    harness.clock.advance(3 * 86400)
    assert (await harness.cancel(order)).status == "canceled" and len(sessions) == 2


async def test_a_cancel_uses_the_last_session_if_no_new_one_can_be_opened(harness):
    first, second = [await harness.place(harness.resting()) for _ in range(2)]
    harness.clock.advance(12 * 3600)
    harness.engine.opens_sessions = False

    assert (await harness.cancel(first)).status == "canceled"
    await harness.restart()
    assert (await harness.cancel(second)).status == "canceled"


async def test_a_session_that_nord_has_dropped_is_opened_again(harness):
    order = await harness.place(harness.resting())
    harness.engine.sessions.clear()
    with refused(Code.VENUE_UNAVAILABLE):
        await harness.cancel(order)
    assert (await harness.cancel(order)).status == "canceled"


async def test_a_session_key_trades_until_its_session_ends(harness):
    await harness.use_session(life_s=3600)
    await harness.place(harness.crossing())
    assert (await verdicts(harness))["key"].verdict == "warning"

    harness.clock.advance(3600)
    market = await harness.venue.market(harness.market_ref)
    assert "expired" in (await harness.venue.would_refuse(market, harness.crossing())).reason
    assert "expired" in (await harness.send(harness.crossing())).reason
    with refused(Code.VENUE_REFUSED):
        await harness.prepare(harness.crossing())
    assert (await verdicts(harness))["key"].verdict == "failed" and len(harness.engine.sessions) == 1


async def test_the_checkup_names_a_wrong_account_wallet_or_clock(harness):
    await harness.restart(wallet_key_file="wallet.json", account_id=70)
    assert "6, 7" in (await verdicts(harness))["key"].fix
    await harness.restart(session_key_file="session.json", account_id=70)
    assert "account_id" in (await verdicts(harness))["account"].fix
    await harness.restart(wallet_key_file="session.json")
    assert address_of(SESSION) in (await verdicts(harness))["key"].detail
    with refused(Code.VENUE_REFUSED):
        await harness.prepare(harness.crossing())

    await harness.restart(trading=False)
    harness.engine.stalled_at_s = harness.engine.now_s - 30
    found = {check: finding.verdict for check, finding in (await verdicts(harness)).items()}
    assert found == {"clock": "warning", "key": "ok", "balance": "ok"}


async def test_nothing_is_rounded_since_zero_would_mean_no_limit(harness):
    for terms, code in (
        (harness.terms(D("0.04")), Code.INVALID_PRICE),
        (harness.terms(D(0)), Code.INVALID_PRICE),
        (harness.terms(D("50000.35")), Code.INVALID_PRICE),
        (harness.resting(count=D("0.000004")), Code.INVALID_COUNT),
    ):
        with refused(code):
            await harness.prepare(terms)
    harness.engine.frozen.add(BTC)
    with refused(Code.MARKET_CLOSED):
        await harness.prepare(harness.crossing())
    assert harness.engine.sessions == {}


async def test_an_order_that_could_meet_the_account_s_own_is_not_sent(harness):
    await harness.place(harness.terms(D("50001.5"), "sell"))
    await harness.place(harness.terms(D(50_002), tif="ioc", count=D("0.004")))  # 0.01 is ahead of it
    with refused(Code.SELF_TRADE):
        await harness.prepare(harness.terms(D(50_002), tif="ioc", count=D("0.007")))


async def test_what_is_stored_before_a_send_cannot_itself_be_sent(harness):
    prepared = await harness.prepare(harness.crossing())
    await harness.venue.send(prepared)
    _, framed, signature = harness.engine.log[-1]
    assert framed.hex() in prepared.payload and signature.hex() not in prepared.payload
