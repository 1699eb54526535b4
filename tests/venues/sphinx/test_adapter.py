"""What is particular to Sphinx. The far server has YES at 0.61 to 0.63, and a perp at 41.20 to 41.30."""

import os
import signal
import sys
from decimal import Decimal

import pytest
from pydantic import ValidationError

from signoff_server.core.records import MarketQuery
from signoff_server.desk.risk import deadman
from signoff_server.venues.protocol import Accepted, Refused, Unknown
from signoff_server.venues.sphinx.link import Declined
from signoff_server.venues.sphinx.settings import SphinxSettings
from signoff_shared.codes import Code
from signoff_shared.errors import or_none
from tests.support.rig import EVENT, PERP, ManualClock, Rig, eventually, refused

pytestmark = pytest.mark.asyncio(loop_scope="module")


def failure(code, status, error="No."):
    return lambda _: {"error": error, "code": code, "status": status}


def without(name, rows):
    return lambda body: body | {rows: [{k: v for k, v in row.items() if k != name} for row in body[rows]]}


async def test_sphinx_hears_of_an_order_only_once_it_is_approved(harness, tmp_path):
    relay, ref = harness.relay, harness.market_ref
    async with Rig(tmp_path / "near", harness.config(), ManualClock(harness.now_ns())) as near:
        await near.instrument_id(str(await harness.far.instrument_id(PERP)), "sphinx")  # so the ids differ
        scout = await near.add_agent()
        await scout.place(10, "0.63", symbol=ref)
        request = await scout.place(20, "0.50", symbol=ref, post_only=True)
        assert relay.called("stage_order") == relay.called("place_order") == []

        request = await near.approve(request, Decimal(15))
        [staged], [placed] = relay.called("stage_order"), relay.called("place_order")
        assert staged == {
            **{"instrument_id": int(ref), "side": "yes", "action": "buy", "order_type": "limit", "count": 15},
            **{"price_pips": 5000, "tif": "gtc", "sub_account_id": 0, "post_only": True},
        }
        assert placed.keys() - staged.keys() == {"confirm_token", "client_order_id"}
        assert (request.state, request.mode) == ("accepted", "demo")

        await harness.far.move_price("0.30")
        await near.tick()
        [position] = (await near.operator.overview()).positions
        assert (position.instrument.symbol, position.instrument.instrument_id, position.count) == (
            EVENT,
            2,
            15,
        )
        assert (await near.read(request)).legs[0].order.status == "filled"


async def test_with_every_reply_lost_orders_stay_unknown_and_the_cap_holds(harness, tmp_path):
    harness.relay.dropped["place_order"] = 10
    async with Rig(tmp_path / "near", harness.config(), ManualClock(harness.now_ns())) as near:
        scout = await near.add_agent(approval="auto", max_daily_usd=50)
        requests = [await scout.place(40, "0.50", symbol=harness.market_ref) for _ in range(2)]
        with refused(Code.DAILY_NOTIONAL_EXCEEDED):
            await scout.place(40, "0.50", symbol=harness.market_ref)
        await near.restart()
        await near.tick()

        assert [(await near.read(each)).state for each in requests] == ["unknown", "unknown"]
        assert await harness.received() == len(await harness.far.venue.open_orders()) == 2
        assert "signoff settle" in (await near.journal("request.unknown"))[0].summary


async def test_only_a_clear_refusal_counts_as_not_placed(harness):
    for rewrite, expected in [
        (failure("max_order_notional", 403), Refused),
        (lambda body: body | {"status": "rejected", "reject_reason": "price_band"}, Refused),
        (failure("upstream_timeout", 504), Unknown),
        (failure("timeout", 408), Unknown),
        (failure("network", None), Unknown),
        (failure("confirm_token_invalid", 400), Unknown),
        (lambda body: {"status": "pending_approval", "pending_id": 7}, Unknown),
        (lambda body: body | {"status": "accepted_somehow"}, Unknown),
        (lambda body: {}, Unknown),
    ]:
        harness.relay.rewrites["place_order"] = rewrite
        assert isinstance(await harness.send(harness.resting(tif="ioc")), expected)
    assert await harness.received() == 9


async def test_a_429_at_either_step_is_an_outage_and_not_a_refusal_of_the_order(harness):
    for tool in ("place_order", "stage_order"):
        harness.relay.rewrites[tool] = failure("rate_limited", 429)
        answer = await harness.send(harness.resting(tif="ioc"))
        assert (type(answer), answer.code) == (Refused, Code.VENUE_UNAVAILABLE), tool


async def test_what_staging_would_reject_is_not_placed(harness):
    answer = await harness.send(harness.terms(harness.selling_price, "sell"))

    assert answer.code is Code.INSUFFICIENT_POSITION and await harness.received() == 0


async def test_a_credential_that_needs_a_second_approval_places_nothing(harness):
    await harness.use_credential(approval="require_human")
    await harness.restart()

    assert "second approval" in (await harness.send(harness.crossing())).reason
    assert harness.relay.called("stage_order") == harness.relay.called("place_order") == []
    assert {each.check: each.verdict for each in await harness.venue.checkup()}["key"] == "failed"


async def test_an_order_that_left_the_list_is_told_filled_from_cancelled_after_a_restart(harness):
    filled, canceled = [await harness.place(harness.terms(Decimal(price))) for price in ("0.50", "0.10")]
    await harness.fill_resting(filled)
    await harness.far.venue.cancel((await harness.far.venue.open_orders())[0].ref, EVENT)
    await harness.restart()

    assert (await harness.read(filled)).status == "filled"
    assert (await harness.read(canceled)).status == "open"  # the list may only be lagging
    harness.clock.advance(10)
    assert (await harness.read(canceled)).status == "canceled"


async def test_an_order_placed_outside_shows_with_what_it_has_filled(harness):
    [best, *_] = (await harness.far.venue.book(EVENT)).asks
    await harness.agent.place(best.count + 5, best.price)
    harness.relay.rewrites["get_open_orders"] = lambda body: {
        "orders": [row | {"qty_remaining": row.pop("remaining_count")} for row in body["orders"]]
    }

    [order] = await harness.venue.open_orders()
    assert (order.identity, order.count, order.filled_count) == (None, best.count + 5, best.count)


async def test_a_cancel_whose_reply_is_lost_is_not_taken_for_done(harness):
    order = await harness.place(harness.resting())
    harness.relay.dropped["cancel_order"] = 1

    with refused(Code.VENUE_UNAVAILABLE):
        await harness.venue.cancel(order.ref, order.market_ref)
    assert (await harness.cancel(order)).status == "canceled"


async def test_a_perp_and_its_funding_read_as_they_are_at_the_far_end(harness):
    far, near, direct = harness.far, harness.venue, harness.far.venue
    harness.market_ref = ref = str(await far.instrument_id(PERP))
    await harness.place(harness.terms(Decimal("41.20"), "sell", count=Decimal(2), tif="ioc"))
    far.clock.advance(8 * 3600)

    assert harness.relay.called("place_order")[0]["price_pips"] == 4120
    assert [(each.market_ref, each.count) for each in await near.positions()] == [(ref, -2)]
    assert (await near.book(ref)).asks == (await direct.book(PERP)).asks
    assert (await near.margin()).equity_usd == (await direct.margin()).equity_usd
    assert (await near.market(ref)).margin.initial_rate == (await direct.market(PERP)).margin.initial_rate
    rates = await near.funding_rates(ref, limit=3, cursor=None)
    assert rates == await direct.funding_rates(PERP, limit=3, cursor=None)
    [ours], [theirs] = await near.funding_totals(), await direct.funding_totals()
    assert (ours.net_all_usd, ours.last_payment.mark) == (theirs.net_all_usd, theirs.last_payment.mark)
    assert [each.lmp for each in await near.power_prices()] == [e.lmp for e in await direct.power_prices()]
    interest = {each.market_ref: each.contracts for each in await near.open_interest()}
    assert interest[ref] == {each.market_ref: each.contracts for each in await direct.open_interest()}[PERP]

    await far.move_price("-4.25", PERP)
    assert (await near.book(ref)).mark() == Decimal("-4.25")
    assert (await harness.place(harness.terms(Decimal("-4.50")))).limit_price == Decimal("-4.50")
    await far.move_price("41.25", PERP)


async def test_the_dead_man_is_armed_before_an_order_rests_and_fires_once_signoff_is_gone(harness):
    await harness.restart(heartbeat=True, trading=False)
    assert harness.venue.capabilities.heartbeat_every_s is None

    await harness.restart(trading=True)
    assert "30 s after Signoff falls silent" in harness.venue.capabilities.protection
    await harness.place(harness.resting())
    assert (await deadman.get_deadman(harness.far.desk, harness.agent.caller)).ttl_ms == 30_000
    await harness.venue.close()
    harness.clock.advance(31)
    await harness.far.tick()
    assert await harness.far.venue.open_orders() == []


async def test_a_field_that_is_only_assumed_is_missed_by_name(harness):
    await harness.place(harness.crossing())
    harness.relay.rewrites["get_fills"] = without("api_side", "fills")
    harness.relay.rewrites["get_market"] = lambda body: body | {"contract_spec": {"tick_size_uusdc": 10_000}}

    assert await harness.venue.fills(0) == []
    assert {each.kind for each in (await harness.venue.markets(MarketQuery())).items} == {"event"}
    failed = " ".join(each.detail for each in await harness.venue.checkup() if each.verdict == "failed")
    assert "api_side is missing" in failed and "initial_margin_bps" in failed


async def test_an_echoed_credential_is_not_repeated(harness):
    harness.relay.rewrites["get_limits"] = failure("unauthorized", 401, f"{harness.agent.token} is wrong")

    *_, finding = await harness.venue.checkup()
    assert (finding.check, finding.verdict) == ("key", "failed") and "[secret] is wrong" in finding.detail


async def test_a_command_gets_only_its_credential_and_is_started_again_if_it_dies(harness, monkeypatch):
    monkeypatch.setenv("KALSHI_KEY", "not for Sphinx")
    script = (
        "import os; from signoff_console import bridge; assert 'KALSHI_KEY' not in os.environ;"
        f"os.environ['SIGNOFF_URL'] = {harness.far.url!r}; open('pid', 'w').write(str(os.getpid()));"
        "bridge.main()"
    )
    command = [sys.executable, "-c", script]
    await harness.restart(base_url=None, command=command, credential_passed_as="SIGNOFF_TOKEN")
    assert isinstance(await harness.send(harness.resting()), Accepted)

    os.kill(int((harness.home / "pid").read_text()), signal.SIGKILL)
    assert len(await eventually(lambda: or_none(harness.venue.open_orders()))) == 1

    await harness.restart(command=[str(harness.home / "no-such-program")])
    [finding] = await harness.venue.checkup()
    assert finding.verdict == "failed" and "No such file" in finding.detail


async def test_settings_name_one_way_to_the_server():
    for keys, said in [
        ({}, "one of command and base_url"),
        ({"command": ["x"], "base_url": "https://x.example"}, "one of command and base_url"),
        ({"base_url": "https://x.example"}, "needs credential_file"),
        ({"command": ["x"], "credential_file": "key"}, "credential_passed_as is needed"),
    ]:
        with pytest.raises(ValidationError, match=said):
            SphinxSettings(venue="sphinx", environment="live", **keys)


async def test_an_old_order_that_filled_just_before_its_cancel_is_not_reported_as_canceled(harness):
    order = await harness.place(harness.resting())
    harness.clock.advance(60)
    await harness.fill_resting(order)
    await harness.far.tick()
    harness.relay.rewrites["get_fills"] = lambda body: body | {"fills": []}

    with pytest.raises(Declined):
        await harness.venue.cancel(order.ref, order.market_ref)

    harness.relay.rewrites.clear()
    assert (await harness.venue.cancel(order.ref, order.market_ref)).status == "filled"
