from decimal import Decimal

import pytest
from pydantic import ValidationError

from signoff_server.core.records import Balance, MarketQuery
from signoff_server.venues.polymarket import heartbeat
from signoff_shared.codes import Code
from signoff_shared.errors import explain_invalid
from tests.support.rig import ManualClock, refused
from tests.venues.polymarket.harness import FED
from tests.venues.polymarket.public_routes import reply
from tests.venues.polymarket.standin import CREDENTIALS, OWNER, PRIVATE_KEY, WALLETS, StandIn, html, silence
from tests.venues.polymarket.world import STRANGER
from tests.venues.support import DroppedReply, Loopback


async def troubles(harness):
    findings = [finding for finding in await harness.venue.checkup() if finding.verdict != "ok"]
    assert all(finding.fix for finding in findings)
    return {finding.check: finding.verdict for finding in findings}


async def test_every_page_of_orders_fills_and_positions_is_read(harness):
    for slug in (FED, "mayor-lee", "owls-foxes", "mayor-kim"):
        harness.world.place_outside(slug, "0.63", 5)
        harness.world.place_outside(slug, "0.39", 6, outcome=1)
        harness.world.place_outside(slug, "0.50", 10)
    harness.world.place_outside(FED, "0.90", 5, "SELL")

    assert (len(await harness.venue.open_orders()), len(await harness.venue.fills(0))) == (5, 8)
    held = await harness.held()
    assert (len(held), held[harness.market_ref, "yes"], held[harness.market_ref, "no"]) == (8, 5, 6)
    assert await harness.venue.balances() == [Balance("spot", harness.world.ledger.cash - 20, 20)]


@pytest.mark.parametrize("slug", ["mayor-lee", "owls-foxes"])
async def test_what_the_account_has_in_a_market_that_gamma_lacks_is_reported(harness, caplog, slug):
    harness.use(slug)
    harness.market.in_gamma, harness.market.fee = None, (Decimal("0.05"), 1)
    harness.world.place_outside(slug, "0.39", 10, outcome=1)
    harness.world.place_outside(slug, "0.20", 10)
    for _ in range(2):
        [order], [fill] = await harness.venue.open_orders(), await harness.venue.fills(0)
        assert (order.side, fill.side, fill.fee_usd) == ("yes", "no", Decimal("0.11895"))
        assert await harness.held() == {(harness.market_ref, "no"): 10}
        harness.clock.advance(60)
    assert caplog.text.count(harness.market_ref) == 1
    with refused(Code.NOT_FOUND):
        await harness.venue.market(harness.market_ref)


async def test_one_odd_order_or_trade_hides_no_other_and_the_order_is_not_taken_to_have_ended(harness):
    sound, odd = await harness.place(harness.resting()), await harness.place(harness.resting())
    orders = harness.world.ledger.orders
    orders[sound.ref] |= {"order_type": "GTX", "created_at": None}
    orders[odd.ref]["price"] = None
    for changes in ({"size": "0"}, {"asset_id": "7"}, {"status": "NEW_WORD", "maker_orders": None}):
        harness.world.place_outside(FED, "0.63", 5)
        harness.world.ledger.trades[-1] |= changes

    assert [order.ref for order in await harness.venue.open_orders()] == [sound.ref]
    assert [(fill.ref, fill.count) for fill in await harness.venue.fills(0)] == [("trade-3", 5)]
    assert await harness.read(odd) is None


async def test_null_is_an_empty_list(harness):
    venue = harness.venue
    for route in ("GET /data/orders", "GET /data/trades", "GET /v2/positions", "GET /v2/activity"):
        harness.standin.answer_next(route, reply({"data": None}), times=2)
    assert await venue.open_orders() == await venue.fills(0) == await venue.payments(0) == []
    assert await venue.positions() == await venue.settlements(0) == []


async def test_both_spellings_of_a_status_are_read_and_a_new_one_counts_as_open(harness):
    statuses = {"ORDER_STATUS_LIVE": "open", "ORDER_STATUS_CANCELED_MARKET_RESOLVED": "canceled"}
    for said, status in (statuses | {"INVALID": "canceled", "UNMATCHED": "open", "PAUSED": "open"}).items():
        row = harness.world.place_outside(FED, "0.50", 10)
        row["status"] = said
        assert (await harness.venue.order(row["id"], harness.market_ref)).status == status
    trade = harness.world.hit(row["id"])
    for said in ("MATCHED", "RETRYING", "TRADE_STATUS_CONFIRMED", "TRADE_STATUS_FAILED"):
        trade["status"] = said
        assert [fill.has_failed for fill in await harness.venue.fills(0)] == ["FAILED" in said]


async def test_credentials_are_created_once_and_got_again_when_the_venue_drops_them(harness):
    harness.standin.has_credentials = False
    assert await harness.cash_usd() == await harness.cash_usd() == 1000
    assert len(harness.standin.bodies("POST /auth/api-key")) == 1
    harness.standin.has_credentials = False
    with refused(Code.VENUE_UNAVAILABLE) as caught:
        await harness.cash_usd()
    assert "doctor" in caught.value.hint
    assert await harness.cash_usd() == 1000


async def test_an_answer_that_cannot_be_read_is_named_without_its_contents(harness, caplog):
    for data in ({"owner": CREDENTIALS["apiKey"]}, [{"owner": CREDENTIALS["apiKey"]}]):
        harness.standin.answer_next("GET /data/orders", reply({"data": data}))
    with refused(Code.VENUE_UNAVAILABLE) as caught:
        await harness.venue.open_orders()
    assert await harness.venue.open_orders() == []
    assert "data" in caught.value.cause and CREDENTIALS["apiKey"] not in caught.value.cause + caplog.text


async def test_the_heartbeat_goes_on_after_a_lost_reply_a_hang_and_a_restart(harness, monkeypatch):
    await harness.place(harness.resting())
    await harness.venue.heartbeat()
    for fault in (DroppedReply(), html(502), silence):
        harness.standin.answer_next("POST /v1/heartbeats", fault, after_acting=True)
        with monkeypatch.context() as patch, refused(Code.VENUE_UNAVAILABLE):
            patch.setattr(heartbeat, "BEAT_TIMEOUT_S", 0.05)
            await harness.venue.heartbeat()
        harness.clock.advance(9)
        await harness.venue.heartbeat()
    await harness.restart()
    harness.clock.advance(9)
    await harness.venue.heartbeat()
    harness.clock.advance(9)
    assert len(await harness.venue.open_orders()) == 1
    harness.clock.advance(2)
    assert await harness.venue.open_orders() == []


async def test_an_order_that_the_heartbeat_should_guard_is_not_signed_without_it(harness):
    await harness.restart(heartbeat=True)
    harness.standin.answer_next("POST /v1/heartbeats", html(502))
    await harness.prepare(harness.terms(harness.selling_price, "sell", tif="ioc"))  # it cannot rest
    with refused(Code.VENUE_UNAVAILABLE) as caught:
        await harness.prepare(harness.resting())
    assert "heartbeat" in caught.value.cause
    for _ in range(2):
        await harness.place(harness.resting())
    assert len(harness.standin.bodies("POST /v1/heartbeats")) == 2


async def test_a_cancel_goes_out_while_a_login_cannot(harness):
    order = await harness.place(harness.resting())
    for route in ("GET /data/orders", "GET /auth/derive-api-key"):
        harness.standin.answer_next(route, html(401))
    for call in (harness.venue.open_orders(), harness.venue.cancel(order.ref, order.market_ref)):
        with refused(Code.VENUE_UNAVAILABLE):
            await call
    assert harness.world.live_orders() == []


async def test_only_an_account_that_asked_and_may_trade_has_a_heartbeat(harness):
    for changes, beats in (
        ({}, False),
        ({"heartbeat": True, "trading": False}, False),
        ({"heartbeat": True}, True),
    ):
        await harness.restart(**changes)
        capabilities = harness.venue.capabilities
        assert bool(capabilities.heartbeat_every_s) == beats != capabilities.protection.startswith("Nothing")


async def test_a_checkup_names_each_trouble_and_changes_nothing(harness):
    standin = harness.standin
    assert await troubles(harness) == {}
    standin.is_blocked, standin.allowance = True, 0
    assert await troubles(harness) == {"region": "failed", "balance": "warning"}
    standin.is_blocked, standin.allowance, standin.is_closed_only = False, 1, True
    standin.answer_next("GET /api/geoblock", html(403))
    assert await troubles(harness) == {"region": "warning", "balance": "warning"}

    standin.has_credentials = False
    await harness.restart(wallet=STRANGER)
    assert await troubles(harness) == {"key": "warning", "wallet": "failed"}
    await harness.restart(wallet_type="proxy")
    assert 'Set wallet_type = "deposit".' in [finding.fix for finding in await harness.venue.checkup()]

    await harness.restart()
    harness.world.clock = lambda: harness.clock() + 300 * 10**9
    assert await troubles(harness) == {"clock": "failed", "key": "failed"}
    assert {call.route.split()[0] for call in standin.calls} == {"GET"}


async def test_each_api_can_have_its_own_host(harness):
    other = StandIn(ManualClock())
    async with Loopback(other) as served:
        await harness.restart(gamma_url=served.url, data_url=served.url, site_url=served.url)
        await harness.venue.markets(MarketQuery())
        await harness.venue.checkup()
    assert {call.route for call in other.calls} == {
        "GET /markets/keyset",
        "GET /v2/positions",
        "GET /api/geoblock",
    }
    assert not {call.route for call in other.calls} & {call.route for call in harness.standin.calls}


async def test_a_key_works_as_people_save_it(harness, monkeypatch):
    identity = harness.connection.fingerprint
    for text in (PRIVATE_KEY[2:], f"\ufeff{PRIVATE_KEY.upper()}\r\n", f' "{PRIVATE_KEY}"\n'):
        (harness.home / "saved.key").write_text(text)
        await harness.restart(private_key_file="saved.key", wallet=f" {WALLETS['deposit'].upper()} ")
        assert harness.connection.fingerprint == identity
    monkeypatch.setenv("POLYMARKET_KEY", "01" * 32)
    await harness.restart(private_key_file=None, private_key_env="POLYMARKET_KEY")
    assert harness.connection.fingerprint != identity and harness.standin.calls == []


async def test_a_mistake_in_the_settings_is_named_and_the_key_is_not_quoted(harness):
    for text in (PRIVATE_KEY[:-1], OWNER, "twelve secret words", "0" * 64, "f" * 64):
        (harness.home / "wrong.key").write_text(text)
        with refused(Code.BAD_SETUP) as caught:
            await harness.restart(private_key_file="wrong.key")
        assert "accounts.poly: The private key" in caught.value.cause and text not in caught.value.cause
    for changes in ({"wallet": OWNER}, {"wallet_type": "key"}):
        with refused(Code.BAD_SETUP) as caught:
            await harness.restart(**changes)
        assert "key's own address" in caught.value.cause
    for name, value in (
        ("wallet", PRIVATE_KEY),
        ("wallet", None),
        ("order_expiry_s", 179),
        ("heartbeat", "sometimes"),
    ):
        with pytest.raises(ValidationError) as invalid:
            await harness.restart(**{name: value})
        said = explain_invalid(invalid.value.errors())
        assert said.startswith(name) and PRIVATE_KEY not in said
