"""A paper account on real prices, behind the whole server."""

import json
from decimal import Decimal

from signoff_server.venues.protocol import HasAliases, HasOutcomeTokens
from signoff_shared.api.actions import MovePrice, ResetPaper
from signoff_shared.codes import Code
from tests.support.rig import Rig, refused


async def test_an_approved_order_fills_settles_and_never_reaches_the_venue(kalshi, tmp_path):
    config = "[accounts.dry]\n" + "".join(f"{key} = {json.dumps(it)}\n" for key, it in kalshi.table().items())
    async with Rig(tmp_path / "home", config, kalshi.clock) as rig:
        scout = await rig.add_agent()
        request = await rig.approve(await scout.place(120, "0.63", symbol=kalshi.market_ref))
        assert (request.mode, request.state) == ("paper", "accepted")
        kalshi.clock.advance(6)
        kalshi.trade("sell", 20, "0.61")
        kalshi.clock.advance(6)
        await rig.tick()
        [position] = (await rig.operator.overview()).positions
        assert position.count == 120

        with refused(Code.NOT_SUPPORTED):
            await rig.act(MovePrice(instrument_id=position.instrument.instrument_id, price=Decimal("0.5")))
        kalshi.resolve(1)
        kalshi.clock.advance(2)
        for _ in range(2):  # one pass sees that the market has settled, and the next is paid
            await rig.tick()
        overview = await rig.operator.overview()
        [account] = overview.accounts
        assert (overview.positions, overview.halts) == ([], [])
        assert account.cash_usd - 10_000 == account.day_pnl_usd == Decimal("42.7683")  # 120 × 0.37 − 1.6317

        await rig.act(ResetPaper())
        assert (await rig.operator.overview()).accounts[0].cash_usd == 10_000
    assert {(call.route.split()[0], call.is_signed) for call in kalshi.stand_in.calls} == {("GET", False)}


async def test_it_trades_unless_told_not_to_and_offers_what_its_venue_does(harness):
    assert (harness.connection.mode, harness.connection.can_trade) == ("paper", True)
    for ability in (HasAliases, HasOutcomeTokens):
        assert isinstance(harness.venue, ability) == (harness.name == "polymarket")
    [quote] = (await harness.venue.quotes([harness.market_ref])).values()
    assert (quote.bid, quote.ask) == (harness.selling_price, harness.crossing_price)

    await harness.restart(trading=False)
    assert not harness.connection.can_trade
