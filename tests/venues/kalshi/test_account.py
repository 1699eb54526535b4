"""Keys, the account's own records, and what `signoff doctor` is told."""

from decimal import Decimal

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from starlette.responses import JSONResponse

from signoff_server.core.records import MarketQuery, Position
from signoff_server.venues.kalshi.api import base_url_of
from signoff_server.venues.kalshi.settings import KalshiSettings
from signoff_server.venues.kalshi.venue import connect
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from tests.support.rig import refused
from tests.venues.kalshi.harness import connected
from tests.venues.kalshi.listings import BTC, FED, HOLD
from tests.venues.kalshi.stand_in import html_error, pem_of

KEY = ed25519.Ed25519PrivateKey.generate()
PEM = pem_of(KEY)


async def test_an_rsa_key_signs_reads_orders_and_cancels(tmp_path):
    async with connected(tmp_path, rsa.generate_private_key(65537, 2048)) as harness:
        assert (await harness.cancel(await harness.place(harness.resting()))).status == "canceled"


async def test_an_order_is_signed_when_it_is_sent(harness):
    prepared = await harness.prepare(harness.resting())
    harness.clock.advance(25)
    assert (await harness.venue.send(prepared)).order.status == "open"


@pytest.mark.parametrize(
    "saved",
    ["\ufeff" + PEM.replace("\n", "\r\n"), f"\n  {PEM}\n\n", PEM.replace("\n", "\\n")],
    ids=["windows", "padded", "one line"],
)
async def test_a_key_works_as_people_save_it(tmp_path, monkeypatch, saved):
    (tmp_path / "key.txt").write_bytes(saved.encode())
    monkeypatch.setenv("KALSHI_KEY", saved.lstrip("\ufeff"))
    async with connected(tmp_path, KEY) as harness:
        for file, variable in (("key.txt", None), (None, "KALSHI_KEY")):
            key_id = f" {harness.stand_in.key_id} "
            await harness.restart(private_key_file=file, private_key_env=variable, key_id=key_id)
            assert await harness.cash_usd() == 1100


@pytest.mark.parametrize(
    ("saved", "changes", "words"),
    [
        (PEM[:60], {}, "private_key_file holds is not a private key"),
        (
            KEY.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode(),
            {},
            "not a private",
        ),
        (pem_of(KEY, b"passphrase"), {}, "is encrypted"),
        (pem_of(ec.generate_private_key(ec.SECP256R1())), {}, "neither an RSA nor an Ed25519"),
        (PEM, {"key_id": None}, "key_id is missing"),
        (PEM, {"key_id": PEM}, "key_id may hold only"),
        (PEM, {"private_key_file": PEM}, "private_key_file cannot be read"),
        (PEM, {"private_key_file": None}, "both missing"),
    ],
    ids=range(8),
)
def test_a_bad_key_is_refused_by_name_and_never_quoted(tmp_path, saved, changes, words):
    (tmp_path / "key.pem").write_text(saved)
    table = {"venue": "kalshi", "environment": "live", "key_id": "id", "private_key_file": "key.pem"}
    with refused(Code.BAD_SETUP) as caught:
        connect(KalshiSettings(**table | changes), tmp_path, lambda: 0)
    assert words in caught.value.cause
    assert saved.splitlines()[1][:20] not in caught.value.cause + caught.value.hint


@pytest.mark.parametrize(
    ("changes", "host"),
    [
        ({"environment": "live"}, "https://external-api.kalshi.com"),
        ({"environment": "paper"}, "https://external-api.kalshi.com"),
        ({"environment": "demo"}, "https://external-api.demo.kalshi.co"),
        ({"environment": "demo", "base_url": "https://example.test/"}, "https://example.test"),
        ({"environment": "demo", "base_url": "https://example.test/trade-api/v2/"}, "https://example.test"),
    ],
)
def test_each_environment_has_its_host(changes, host):
    assert base_url_of(KalshiSettings(venue="kalshi", **changes)) == f"{host}/trade-api/v2"


async def test_the_fingerprint_follows_whose_money_it_is(harness):
    seen = [harness.connection.fingerprint]
    for changes in ({"order_expiry_s": 600}, {"subaccount": 1}, {"key_id": "other"}, {"environment": "live"}):
        await harness.restart(**changes)
        seen.append(harness.connection.fingerprint)
    assert seen[0] == seen[1] and len(set(seen)) == 4


async def test_a_paper_account_reads_prices_and_never_uses_a_key(harness):
    await harness.restart(environment="paper")
    venue, to_s = harness.venue, harness.clock() // SECOND_NS
    assert (await venue.markets(MarketQuery())).items and (await venue.book(FED)).bids
    assert await venue.candles(FED, "1h", from_s=None, to_s=to_s, limit=5)
    assert (await venue.trades(FED, limit=1, cursor=None)).items
    assert [finding.verdict for finding in await venue.checkup()] == ["ok"]
    with refused(Code.TRADING_DISABLED):
        await harness.prepare(harness.resting())
    assert not any(call.is_signed for call in harness.stand_in.calls)


async def test_a_subaccount_sees_and_touches_only_its_own(harness):
    harness.exchange.place_outside(FED, "bid", 3, "0.64")
    harness.exchange.place_outside(FED, "bid", 3, "0.40")
    harness.exchange.transfer(5000, 0, 4)
    await harness.restart(subaccount=4)
    order = await harness.place(harness.resting())
    assert await harness.venue.open_orders() == [order]
    assert await harness.venue.fills(0) == await harness.venue.positions() == []
    assert (await harness.cancel(order)).status == "canceled"


async def test_positions_on_every_page_have_their_own_sides_price(harness):
    for ticker, side, price in ((FED, "ask", "0.61"), (HOLD, "bid", "0.50"), (BTC, "bid", "0.047")):
        harness.exchange.place_outside(ticker, side, "2.5", price)
    await harness.catch_up()
    assert await harness.venue.positions() == [
        Position(ticker, side, Decimal("2.5"), Decimal(price))
        for ticker, side, price in ((FED, "no", "0.39"), (HOLD, "yes", "0.50"), (BTC, "yes", "0.047"))
    ]


@pytest.mark.parametrize(
    ("book_side", "deprecated", "expected"),
    [
        ("ask", {"side": "no", "action": "buy"}, ("no", "buy", "0.30")),
        ("ask", {"side": "yes", "action": "sell"}, ("yes", "sell", "0.70")),
        ("ask", {"side": "yes", "action": "buy"}, ("no", "buy", "0.30")),
        ("ask", {"side": None, "action": None}, ("no", "buy", "0.30")),
        ("bid", {"side": "no", "action": "sell"}, ("no", "sell", "0.30")),
        ("bid", {"side": "no", "action": "buy"}, ("yes", "buy", "0.70")),
    ],
)
async def test_the_deprecated_fields_can_never_reverse_an_order(harness, book_side, deprecated, expected):
    outside = harness.exchange.place_outside(FED, "ask", 1, "0.70")
    outside.history[-1][1].update(deprecated, book_side=book_side)
    await harness.catch_up()
    [order] = await harness.venue.open_orders()
    assert (order.side, order.action, order.limit_price) == (*expected[:2], Decimal(expected[2]))


@pytest.mark.parametrize("price", ["1", "0", "0.4275"])
async def test_a_settlement_has_its_exact_price(harness, price):
    await harness.place(harness.crossing())
    harness.exchange.settle(FED, price)
    await harness.catch_up()
    [settlement] = await harness.venue.settlements(0)
    market = await harness.venue.market(FED)
    assert (settlement.price, market.settled_price, market.state) == (
        Decimal(price),
        Decimal(price),
        "settled",
    )
    assert await harness.venue.settlements(settlement.at_ns + 1) == []


async def test_pages_that_go_round_are_an_error_and_not_a_short_list(harness):
    harness.stand_in.fail("GET /portfolio/fills", JSONResponse({"fills": [], "cursor": "again"}), times=99)
    harness.stand_in.fail("GET /events", JSONResponse({"events": [], "cursor": "again"}), times=99)
    for read in (harness.venue.fills(0), harness.venue.markets(MarketQuery())):
        with refused(Code.VENUE_UNAVAILABLE):
            await read
    assert len(harness.stand_in.calls) == 4


async def problems(harness):
    findings = [finding for finding in await harness.venue.checkup() if finding.verdict != "ok"]
    assert all(finding.fix for finding in findings)
    assert all(call.route.startswith("GET") for call in harness.stand_in.calls)
    return {finding.check: f"{finding.verdict}: {finding.detail}" for finding in findings}


async def test_a_checkup_names_each_problem(harness):
    assert list(await problems(harness)) == ["rate limit"]
    await harness.restart(read_tokens_per_s=10**4, write_tokens_per_s=10**4)
    bucket = {"refill_rate": 10**4}
    harness.stand_in.fail("GET /account/limits", JSONResponse({"read": bucket, "write": bucket}), times=99)
    assert await problems(harness) == {}

    harness.skew_ns = 8 * SECOND_NS
    assert await problems(harness) == {"clock": "warning: This machine's clock is 8 s ahead of Kalshi's."}
    harness.skew_ns = -30 * SECOND_NS
    assert (await problems(harness))["clock"].startswith("failed: This machine's clock is 30 s behind")
    harness.skew_ns = 0

    harness.routes.scopes, harness.routes.attested_until_s, harness.exchange.cash = (
        ["read"],
        1,
        {0: Decimal(0)},
    )
    assert await problems(harness) == {
        "key": "failed: trading = true, and the key may only read.",
        "region": "failed: The account's location attestation lapsed on 1970-01-01.",
        "balance": "warning: $0.00 is available: $0.00 on shard 0.",
    }
    harness.routes.scopes = ["read", "write"]
    assert "transfer money" in (await problems(harness))["key"]

    harness.stand_in.key = KEY
    assert "INCORRECT_API_KEY_SIGNATURE" in (await problems(harness))["key"]
    harness.stand_in.fail("GET /exchange/status", html_error(403))
    assert await problems(harness) == {"region": "failed: Kalshi answered HTTP 403."}
