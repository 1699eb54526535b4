"""The books on a venue that nets YES against NO. The account starts with $1,000.

The taker fee is 0.07 × count × p × (1 − p). A test that takes `side` is its own mirror image for NO.
"""

from decimal import Decimal as D

import pytest
from starlette.responses import JSONResponse

from signoff_server.store.ledger import reset_books
from signoff_server.store.records import AccountRow
from signoff_shared.api.actions import ExplainCash
from signoff_shared.clock import DAY_NS, SECOND_NS
from signoff_shared.codes import Code
from tests.books.support import GENEROUS, account, amounts, holders, later, on_kalshi, report
from tests.support.rig import refused
from tests.tools.connection import over_http
from tests.venues.kalshi.listings import FED, HOLD, Listing

either_side = pytest.mark.parametrize("side", ["yes", "no"])


@pytest.fixture
async def rig(tmp_path):
    async with on_kalshi(tmp_path) as rig:
        rig.agent = await rig.add_agent(**GENEROUS)
        yield rig


def quote(rig, side, bid, ask, ticker=FED):
    """In the prices of `side`."""
    other = [price and str(1 - D(price)) for price in (ask, bid)]
    rig.quote(*((bid, ask) if side == "yes" else other), ticker)


def trade_by_hand(rig, side, action, count, price):
    book_side = "bid" if (action == "buy") == (side == "yes") else "ask"
    rig.exchange.place_outside(FED, book_side, count, price if side == "yes" else str(1 - D(price)))


@either_side
async def test_a_position_closed_by_hand_is_closed_at_that_price(rig, side):
    quote(rig, side, "0.60", "0.64")
    await rig.buy(rig.agent, 100, "0.64", side)
    trade_by_hand(rig, side, "sell", 100, "0.60")

    for bid, ask in (("0.20", "0.22"), ("0.89", "0.91")):
        quote(rig, side, bid, ask)
        shown = await account(rig)
        assert (shown.day_pnl_usd, shown.equity_usd) == amounts("-7.2928", "992.7072")
    assert (await holders(rig), await report(rig)) == ({}, {"scout": amounts("-4", "-7.2928")})

    trade_by_hand(rig, side, "buy", 100, "0.91")
    await later(rig)
    assert await holders(rig) == {(None, side): amounts(100, "0.91")}
    preview = await rig.agent.stage(100, "0.89", symbol=FED, side=side, action="sell")
    assert (preview.is_exit, [each.name for each in preview.warnings]) == (
        False,
        ["selling_others_contracts"],
    )


@either_side
async def test_buying_the_other_side_closes_the_position_and_every_reader_agrees(rig, side):
    other = "no" if side == "yes" else "yes"
    quote(rig, side, "0.61", "0.63")
    await rig.buy(rig.agent, 100, "0.63", side)
    quote(rig, side, "0.80", "0.82")
    await rig.buy(rig.agent, 150, "0.20", other)

    # Fees are 1.6317 and 1.68. The 50 left over are marked at 0.19.
    assert await report(rig) == {"scout": amounts("17", "13.6883")}
    assert await holders(rig) == {("scout", other): amounts(50, "0.20")}
    shown = await account(rig)
    assert (shown.day_pnl_usd, shown.equity_usd, shown.differences) == (D("13.1883"), D("1013.1883"), [])
    async with over_http(rig, rig.agent.token) as tools:
        assert (await tools.ok("get_limits"))["account"]["day_pnl_uusdc"] == 13_188_300


@either_side
@pytest.mark.parametrize(("bid", "ask", "day_usd"), [("0.89", "0.91", "-1.5733"), ("0.08", "0.10", "-1.63")])
async def test_a_wide_book_leaves_the_last_sound_mark_even_across_a_restart(rig, side, bid, ask, day_usd):
    await rig.set_limits("kalshi", max_daily_loss_usd=25)
    quote(rig, side, bid, ask)
    await rig.buy(rig.agent, 100, ask, side)
    quote(rig, side, bid, ask)
    await rig.tick()
    marked_at_ns = rig.clock()

    rig.quote("0.01", "0.99")
    await rig.tick()
    await rig.restart()

    shown, [position] = await account(rig), (await rig.operator.overview()).positions
    assert (shown.day_pnl_usd, shown.state) == (D(day_usd), "trading")
    assert (position.mark_source, position.marked_at_ns) == ("book", marked_at_ns)
    quote(rig, side, "0.01", "0.03")
    assert (await account(rig)).day_pnl_usd == D(day_usd) + 2 - 50 * (D(bid) + D(ask))


@either_side
async def test_a_book_with_one_side_blanks_nothing_and_a_collapse_spends_the_cap(rig, side):
    await rig.set_limits("kalshi", max_daily_loss_usd=25)
    quote(rig, side, "0.62", "0.64")
    quote(rig, side, "0.93", "0.95", HOLD)
    await rig.buy(rig.agent, 100, "0.64", side)
    await rig.buy(rig.agent, 10, "0.95", side, HOLD)

    quote(rig, side, "0.97", None, HOLD)

    shown = await account(rig)
    assert (shown.equity_usd, shown.day_pnl_usd) == amounts("997.5539", "-2.4461")
    assert (await rig.buy(rig.agent, 1, "0.64", side)).state == "accepted"
    quote(rig, side, None, "0.05")
    assert (await account(rig)).state == "reduce_only"


async def test_a_market_that_is_gone_makes_a_range_which_decides_the_cap_when_it_can(rig):
    await rig.buy(rig.agent, 10, "0.50", ticker=HOLD)  # 3.25 at 0.50, and the rest rests
    rig.quote("0.61", "0.63")
    await rig.buy(rig.agent, 100, "0.63")
    rig.exchange.listings[HOLD].is_historical = "gone"  # so no route has it
    await later(rig, 600)

    # FED is 1.00 down with a fee of 1.6317. HOLD cost 1.625 with a fee of 0.0569, and may pay up to 3.25.
    shown = await account(rig)
    assert (shown.day_pnl_usd, *dict(shown.day_pnl_range).values()) == (None, *amounts("-4.3136", "-1.0636"))
    for cap_usd, rule, code in ((5, "auto", None), (3, None, None), (1, "auto", Code.REDUCE_ONLY_STATE)):
        await rig.set_limits("kalshi", max_daily_loss_usd=cap_usd)
        await rig.tick()
        preview = await rig.agent.stage(1, "0.63", symbol=FED)
        assert (preview.route.rule, preview.would_reject and preview.would_reject.code) == (rule, code)


async def test_a_holding_in_a_market_never_read_stops_nothing(tmp_path):
    def hold_a_lost_market(exchange):
        exchange.list(lost := Listing("KXLOST-27-A", "Lost", "A"))
        exchange.place_outside(lost.ticker, "bid", 2, "0.50")  # for $1.035
        lost.is_historical = "gone"  # so no route has it

    async with on_kalshi(tmp_path, hold_a_lost_market) as rig:
        agent = await rig.add_agent(**GENEROUS)
        await rig.buy(agent, 3, "0.63")  # for $1.939, and marked at 0.62

        shown = await account(rig)
        assert (shown.problem, shown.cash_usd) == (None, D("997.026"))
        assert shown.equity_range.text() == "$998.89 to $1,000.89"
        assert "KXLOST-27-A" in shown.unread[0]
        async with over_http(rig, agent.token) as tools:
            positions = (await tools.ok("get_account"))["positions"]
        assert {row["symbol"]: row["yes_position"] for row in positions} == {FED: 3, "KXLOST-27-A": 2}

        rig.exchange.listings["KXLOST-27-A"].is_historical = False
        await later(rig, 600)
        assert ((await account(rig)).equity_usd, (await account(rig)).unread) == (D("999.876"), [])


async def test_a_list_that_fails_stops_only_itself_and_no_loss_cap_is_passed_unchecked(rig):
    await rig.set_limits("kalshi", max_daily_loss_usd=25)
    rig.stand_in.fail("GET /portfolio/settlements", JSONResponse({}, 400), times=99)
    rig.quote("0.61", "0.63")
    await rig.buy(rig.agent, 100, "0.63")

    shown = await account(rig)
    assert (shown.equity_usd, shown.day_pnl_range.text()) == (D("997.3683"), "at most -$2.63")
    assert shown.unread[0].startswith("settlements could not be read")
    assert (await rig.agent.place(1, "0.63", symbol=FED)).state == "pending"


async def test_no_order_passes_by_rule_before_the_first_sync(rig):
    rig.stand_in.fail("GET /portfolio/fills", JSONResponse({}, 400), times=99)
    await rig.restart()

    assert (await rig.agent.place(1, "0.63", symbol=FED)).state == "pending"
    rig.stand_in.faults.clear()
    await later(rig)
    assert (await rig.agent.place(2, "0.63", symbol=FED)).state == "accepted"


async def test_cash_that_nothing_explains_is_shown_with_its_size_and_is_no_pnl(rig):
    rig.quote("0.61", "0.63")
    await rig.buy(rig.agent, 100, "0.63")
    rig.exchange.cash[0] += 250
    await later(rig)
    await later(rig)

    shown = await account(rig)
    assert (shown.unexplained_cash_usd, shown.day_pnl_usd, shown.equity_usd) == amounts(
        250, "-2.6317", "1247.3683"
    )
    assert shown.differences[0].startswith("$250.00 more cash")
    for kind, amount_usd in (("withdrawal", 250), ("deposit", 251)):
        with refused(Code.INVALID_ARGUMENT):
            await rig.act(ExplainCash(account="kalshi", kind=kind, amount_usd=amount_usd))
    await rig.act(ExplainCash(account="kalshi", kind="deposit", amount_usd=248))
    await rig.act(ExplainCash(account="kalshi", kind="interest", amount_usd=2))
    await rig.restart()
    await later(rig, 60)

    assert (await account(rig)).differences == []
    assert await report(rig) == {"scout": amounts(0, "-1.6317"), None: amounts(0, 2)}


async def test_an_account_that_never_stops_trading_still_shows_its_unexplained_cash(rig):
    rig.quote("0.61", "0.63")
    await rig.tick()
    rig.exchange.cash[0] -= 100
    shown_usd = []
    for _ in range(5):
        rig.clock.advance(20)
        trade_by_hand(rig, "yes", "buy", 1, "0.63")
        rig.clock.advance(2)
        shown_usd.append((await account(rig)).unexplained_cash_usd)

    assert shown_usd == [0, 0, 0, -100, -100]


async def test_a_fill_that_shows_late_ends_a_difference_and_takes_its_place_in_time(rig):
    rig.quote("0.49", "0.50")
    await rig.buy(rig.agent, 10, "0.50")
    trade_by_hand(rig, "yes", "sell", 10, "0.49")
    hidden = rig.exchange.fills.pop()
    for _ in range(5):
        await later(rig)

    shown = await account(rig)
    assert ([each.count for each in shown.position_breaks], shown.unexplained_cash_usd) == ([-10], D("4.725"))
    assert (shown.state, shown.day_pnl_range.text()) == ("reduce_only", "-$5.18 to $4.83")
    rig.exchange.fills.append(hidden)
    await later(rig)
    await later(rig)

    shown = await account(rig)
    assert (shown.differences, shown.day_pnl_usd, await holders(rig)) == ([], D("-0.45"), {})


async def test_each_loss_counts_on_one_day(rig):
    rig.quote("0.59", "0.60")
    await rig.buy(rig.agent, 100, "0.60")
    rig.quote("0.49", "0.51")
    assert (await account(rig)).day_pnl_usd == D("-11.68")
    await rig.stop()
    rig.clock.advance(DAY_NS // SECOND_NS)
    rig.quote("0.45", "0.47")
    await rig.start()

    assert (await account(rig)).day_pnl_usd == D("-4")
    await rig.buy(rig.agent, 40, "0.45", action="sell")  # for a fee of 0.693
    assert (await account(rig)).day_pnl_usd == D("-5.093")
    rig.clock.advance(DAY_NS // SECOND_NS)
    rig.exchange.settle(FED, 1)
    assert (await account(rig)).day_pnl_usd == D("32.4")


async def test_selling_what_an_account_came_with_before_that_is_booked_leaves_no_cash_unexplained(rig):
    def row(tx):
        return tx.get(AccountRow, name)

    name = (await account(rig)).name
    rig.stop_task(f"reconcile {name}")
    quote(rig, "yes", "0.60", "0.64")
    trade_by_hand(rig, "yes", "buy", 12, "0.64")
    rig.clock.advance(3600)
    await rig.agent.place(5, "0.50", symbol=FED)  # the opening waits, in case this has filled
    await rig.desk.store.write(lambda tx: reset_books(tx, row(tx)))
    rig.clock.advance(1)
    trade_by_hand(rig, "yes", "sell", 12, "0.60")  # until then, this reads as buying 12 NO

    for _ in range(4):
        await later(rig, 60)

    assert (await holders(rig), (await account(rig)).differences) == ({}, [])
    assert (await rig.desk.store.read(row)).cash_opened_at_ns


async def test_a_market_that_settles_while_the_opening_cash_is_read_is_paid_once(rig):
    venue = rig.desk.accounts["kalshi"].venue
    balances = venue.balances
    quote(rig, "yes", "0.60", "0.64")
    trade_by_hand(rig, "yes", "buy", 12, "0.64")
    rig.clock.advance(3600)
    await rig.desk.store.write(lambda tx: reset_books(tx, tx.get(AccountRow, "kalshi")))

    async def settle_and_read():
        venue.balances = balances
        rig.exchange.settle(FED, 1)
        rig.clock.advance(1)
        return await venue.balances()

    venue.balances = settle_and_read
    for _ in range(4):
        await later(rig, 60)

    shown = await account(rig)
    # $1,000, less $7.68 and a fee of $0.1936, and then $12.
    assert (await holders(rig), shown.differences, shown.equity_usd) == ({}, [], D("1004.1264"))
