from decimal import Decimal

from signoff_shared.api.drafts import ProtectDraft
from tests.support.exits import holder
from tests.support.rig import ManualClock
from tests.tui.driver import open_console
from tests.venues.alpaca.listings import AAPL
from tests.venues.alpaca.rig import serving
from tests.venues.alpaca.stand_in import StandIn
from tests.venues.alpaca.timeline import MONDAY_MORNING_NS


async def test_a_split_is_said_and_the_watchlist_follows_a_new_symbol(tmp_path):
    async with StandIn(ManualClock(MONDAY_MORNING_NS)) as alpaca, serving(alpaca, tmp_path) as rig:
        await holder(rig, count=10, price="200.02", symbol=AAPL)
        await rig.catch_up(10)
        await rig.carry_out(ProtectDraft(market=AAPL, stop_price=Decimal(180)))
        async with open_console(rig) as console:
            await console.press("6")
            await console.sees(AAPL)
            await console.press("w")
            await console.sees("* AAPL")
            alpaca.broker.split(AAPL, 4, delay_s=60)
            await rig.catch_up(10)
            await console.sees("The venue shows 40 of AAPL")
            await console.press("3")
            await console.sees("SUSPENDED", "no price")
            await rig.catch_up(120)
            await console.sees("STOP FAILED", "40 shares", "$50.00", "$45.00", "-$0.20")
        alpaca.broker.rename(AAPL, "PEAR")
        await rig.catch_up(3600)
        async with open_console(rig) as console:
            await console.press("6")
            await console.sees("* PEAR")
            assert not console.shows("* AAPL")
