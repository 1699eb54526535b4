"""Stocks and coins in the console, by key presses."""

from decimal import Decimal as D

from tests.support.spot import assert_speaks_of_spot
from tests.tui import scenes
from tests.tui.driver import LARGE, open_console
from tests.tui.test_getting_out import fill_in
from tests.venues.paper.trader import COIN, DAYTIME_STOCK, STOCK

# The keys that lead to a screen, and figures that it must show whole.
SCREENS = {
    "down": ("BUY 0.000203515 MOCK at $73,540.26 or better", "4.267425 shares", "Order size 3%"),
    "a": ("BUY 2.5 shares at $190.25", "the simulator"),
    "e": ("At most 2.5.",),
    "e down": ("Write it in dollars.",),
    "enter": ("at most $475.63",),
    "down a m": ("ask $73,530.26",),
    "2": ("BUY 0.001360175 MOCK at $72,520.26",),
    "2 tab end enter": ("bought 4.267425 shares of WIDGET at $187.42",),
    "3": ("0.000203515 MOCK $73,520.26 $70,000.25",),
    "3 c": ("SELL 4.267425 shares",),
    "3 e down": ("Write it in dollars.",),
    "3 p": ("Write it in dollars.",),
    "F enter": ("0.000203515 MOCK",),
    "5": ("stacker bought 0.000204026",),
    "7": ("+$11.22",),
}


async def test_every_screen_speaks_of_shares_and_coins_and_shows_their_figures_whole(rig):
    await scenes.trade_stocks(rig)
    async with open_console(rig) as console:
        for keys, figures in SCREENS.items():
            await console.sees("Agent says")
            for key in keys.split():
                await console.press(key)
                await console.wait(0)
            await console.sees(*figures)
            assert_speaks_of_spot(console.text)
            await scenes.leave(console)
        await console.press("6")
        await console.sees("$73,510.26 $73,530.26 $73,520.26")
    async with open_console(rig, LARGE) as console:
        for key, figure in {"1": "spread", "2": "Agent says", "3": "bought"}.items():
            await console.press(key)
            await console.sees(figure)
            assert_speaks_of_spot(console.text)


async def test_a_fraction_is_approved_at_a_better_price_and_part_of_it_is_closed(rig, scout):
    await scout.place("2.5", "188", symbol=STOCK)
    async with open_console(rig) as console:
        await console.sees("Costs about")
        await console.press("e")
        await fill_in(console, "0.5", "$187.50")
        await console.sees("BUY 0.5 shares at $187.50")
        await console.confirm()
        await console.closed()
        assert await rig.held() == {(STOCK, "scout"): D("0.5")}
        await console.press("3")
        await console.sees("0.5 shares")
        await console.press("e")
        await fill_in(console, ".125")
        await console.sees("SELL 0.125 shares")
        await console.confirm()
        await console.closed()
        assert await rig.held() == {(STOCK, "scout"): D("0.375")}


async def test_a_coin_is_found_as_it_is_typed_and_its_form_has_no_side(rig):
    async with open_console(rig) as console:
        await console.press("6", "/")
        await console.type("$mockusd")
        await console.press("enter")
        await console.sees("MOCK/USD · paper · coin", "$73,510.26 $73,530.26 $73,520.26 never", "latest")
        assert console.shows("prices from the simulator")
        assert_speaks_of_spot(console.text)
        await console.press("b")
        await console.sees("bid $73,510.26")
        assert_speaks_of_spot(console.text)
        await fill_in(console, "0.001", "$73,600.50")
        await console.sees("BUY 0.001 MOCK at $73,600.50")
        await console.confirm()
        await console.closed()
        assert await rig.held() == {(COIN, "operator:ana"): D("0.0009975")}


async def test_the_side_is_asked_only_of_an_event_unless_no_was_chosen(rig):
    async with open_console(rig) as console:
        await console.press("O")
        await console.sees("Your own order")
        assert not console.shows("Side")
        await console.type("fed-cut-1")
        await console.press("down")
        await console.sees("Side")
        await console.press(*["down"] * 3, "right", *["up"] * 4, *["backspace"] * 9)
        await console.sees("Side ◂ NO")
        await fill_in(console, "widget", "1")
        await console.sees("has no side")
        assert console.shows("Side ◂ NO") and not rig.received()


async def test_approving_several_queues_nothing_once_the_market_has_shut(rig):
    rig.clock.advance(7 * 3600 - 60)  # 15:59 in New York
    scout = await rig.add_agent()
    for price in ("64.00", "64.10"):
        await scout.place(1, price, symbol=DAYTIME_STOCK)
    async with open_console(rig) as console:
        await console.sees("2 waiting")
        await console.press("*", "a")
        await console.armed()
        rig.clock.advance(61)
        await console.press("y")
        await console.sees("market_shut was not")
    assert rig.received() == []
    assert len((await rig.operator.overview()).waiting) == 2
