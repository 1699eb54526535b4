"""An agent of the nord toolset, the server, the adapter and the stand-in, together."""

import json
from contextlib import asynccontextmanager

from starlette.responses import JSONResponse

from signoff_shared.api.actions import Halt
from tests.support.rig import Rig, eventually
from tests.tools.connection import over_http, pick
from tests.tools.nord.client import NordAgent, add_agent, limit, market
from tests.venues.nord.engine import ACCOUNT, BID, BTC, ETH, HOUSE, SOL_RFQ
from tests.venues.nord.harness import WALLET, keypair
from tests.venues.nord.standin import base58, iso

RESTING = limit("0", baseSize="0.001", limitPrice="49000")


@asynccontextmanager
async def trading(harness, **policy):
    table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in harness.settings.items())
    async with Rig(harness.home / "home", f"[accounts.n1]\n{table}", harness.clock) as rig:
        rig.stop_task("reconcile n1")
        await rig.tick()
        async with over_http(rig, await add_agent(rig, **policy)) as connection:
            yield rig, NordAgent(connection)


async def test_an_order_is_approved_filled_and_read_under_nord_s_own_market_ids(harness):
    async with trading(harness) as (rig, agent):
        rows = (await agent.data("nord_list_markets"))["items"]
        assert [pick(row, "marketId", "symbol", "mode", "regime") for row in rows[::2]] == [
            ("0", "BTCUSD", "clob", "normal"),
            ("2", "SOLUSD", "rfq", "normal"),
        ]
        await agent.refused("MARKET_FROZEN", limit("3", baseSize="1", limitPrice="1"))
        await agent.refused("MARKET_NOT_FOUND", market("4"))

        parked = await agent.place(market("0"))
        assert parked["state"] == "prepared" and harness.engine.sessions == {}
        placed = await agent.approve(parked)
        assert pick(placed["result"], "filledBaseSize", "filledQuoteNotional") == ("0.00199", "99.50199")
        [sent] = harness.engine.placements
        assert (sent.get(2, 0), sent[6], sent[7], sent[34]) == (BTC, 502_510, 199, ACCOUNT)

        harness.clock.advance(1)
        harness.nord.wallet.fund(BTC, -0.01)
        [position] = (await agent.data("nord_list_positions", marketId="0"))["items"]
        assert pick(position["perp"], "baseSize", "isLong", "fundingPaymentPnl") == ("0.00199", True, "-0.01")
        account = await agent.data("nord_get_account")
        assert pick(account, "accountId", "equity") == ("7", None)
        assert (account["balances"][1], account["risk"]["omf"]) == ({"token": "SOL", "amount": "2"}, "1200")
        session = await agent.data("nord_get_connection")
        assert pick(session, "network", "sessionId", "deadline", "ready") == ("devnet", "42", None, True)
        assert base58(keypair(WALLET)) not in "".join(agent.connection.answers)

        await rig.tick()
        overview = await rig.operator.overview()
        assert [holder.agent for holder in overview.positions[0].holders] == ["fjord"]
        assert (overview.accounts[0].problem, overview.accounts[0].equity_usd) == (None, None)
        assert (
            overview.accounts[0].equity_range.text().startswith("at least $1,234.5")
        )  # its SOL has no price


async def test_a_lost_receipt_is_settled_after_a_restart_and_a_halt_cancels(harness):
    async with trading(harness, approval="auto") as (rig, agent):
        resting = await agent.place(RESTING)
        await harness.drop_next_reply()
        lost = await agent.place(market("0"))
        assert (await agent.again(lost))["state"] == "unknown"

        await rig.restart()
        await harness.catch_up()
        harness.clock.advance(1)
        found = await agent.again(lost, waitSeconds=10)
        assert found["result"]["filledBaseSize"] == "0.00199" and await harness.received() == 2

        harness.engine.trade_as(ACCOUNT, ETH, BID, 1000, 5)
        await rig.act(Halt())
        await eventually(lambda: rig.journal("order.canceled"))
        assert [order.market for order in harness.engine.resting(account=ACCOUNT)] == [ETH]
        assert (await agent.again(resting))["orderLifecycle"]["order"]["finalizationReason"] == "Canceled"


async def test_rfq_pricing_fails_closed_and_nobody_is_asked_to_approve_what_cannot_be_sent(harness):
    async with trading(harness) as (rig, agent):
        harness.nord.index_price = 110.0
        harness.clock.advance(30)
        preview = await agent.data("nord_preview_order", **market("2"))
        assert pick(preview, "referencePrice", "price", "size") == ("110.55", "111.1", "0.9")
        refusal = await agent.refused("UNSUPPORTED_MARKET_OPERATION", market("2"))
        assert "field numbers" in refusal["message"] == preview["wouldReject"]["message"]

        harness.clock.advance(0.001)  # the reading is still kept, and its sample is now too old
        await agent.error("STALE_PRICING", "nord_preview_order", **market("2"))
        sample = (await agent.data("nord_get_market", marketId="2"))["live"]["rfq"]
        assert pick(sample, "fresh", "referencePrice") == (False, None)

        whole = {"sampledBidPrice": 99, "sampledAskPrice": 101, "indexPriceAtSampleTime": 100}
        for flaw in ({"sampledAskPrice": None}, {"sampledAskPrice": 98}, {"indexPriceAtSampleTime": 0}):
            harness.clock.advance(1)
            live = {"indexPrice": 100, "rfq": {"physicalTime": iso(harness.clock()), **whole, **flaw}}
            harness.nord.overrides[f"/market/{SOL_RFQ}/live"] = JSONResponse(live)
            await agent.refused("STALE_PRICING", market("2"))
        assert (await rig.operator.overview()).waiting == [] and await harness.received() == 0


async def test_an_index_read_over_ten_seconds_ago_gives_no_price(harness):
    class Slow(JSONResponse):
        async def __call__(self, *call):
            harness.clock.advance(self.delay_s)
            await super().__call__(*call)

    for delay_s, is_priced in ((10, True), (10.001, False)):
        sample = {"sampledBidPrice": 99, "sampledAskPrice": 101, "indexPriceAtSampleTime": 100}
        reply = Slow({"indexPrice": 100, "rfq": {"physicalTime": iso(harness.clock()), **sample}})
        reply.delay_s, harness.nord.overrides[f"/market/{SOL_RFQ}/live"] = delay_s, reply
        assert ((await harness.venue.book(str(SOL_RFQ))).mark() == 100) is is_priced


async def test_depth_is_cut_at_fifty_levels_and_an_ended_session_takes_no_request(harness):
    await harness.use_session(life_s=60)
    for price in range(1, 50):
        harness.engine.trade_as(HOUSE, BTC, BID, price, 3)
    async with trading(harness) as (_, agent):
        depth = (await agent.data("nord_get_market", marketId="0"))["depth"]
        assert (len(depth["bids"]), depth["bids"][-1], depth["truncated"]) == (50, ["0.2", "0.00003"], True)
        harness.clock.advance(60)
        assert "expired" in (await agent.refused("PROTOCOL_REJECTION", RESTING))["message"]
        assert (await agent.data("nord_get_connection"))["ready"] is False
