"""Splits and their kin through the real desk. scout holds 10 AAPL, bought on Monday at $200.02."""

from decimal import Decimal as D

import pytest

from signoff_server.alert_settings import Alerts
from signoff_server.alerts.moves import large_moves
from signoff_server.alerts.wording import about_entry
from signoff_server.desk.exits.firing import fire_stops
from signoff_server.desk.marketdata.browsing import describe
from signoff_server.desk.marketdata.following import follow_next
from signoff_server.store import ledger
from signoff_server.store.records import AccountRow, LotRow
from signoff_shared.api.actions import Reject
from signoff_shared.api.drafts import CloseDraft, ProtectDraft
from signoff_shared.codes import Code
from signoff_shared.orders import State
from tests.books.support import scores
from tests.support.exits import assert_audit_passes, holder
from tests.support.rig import eventually, refused
from tests.venues.alpaca.data_routes import CORPORATE_ACTIONS
from tests.venues.alpaca.ledger import Holding
from tests.venues.alpaca.listings import AAPL, SPY, Listing, new_id, text
from tests.venues.alpaca.stand_in import html_error

TUESDAY = "2026-03-03"
FOUR_FOR_ONE = {"symbol": AAPL, "old_rate": 1, "new_rate": 4}


@pytest.fixture
async def scout(rig):
    await rig.set_limits("alpaca", max_daily_loss_usd=500)
    agent = await holder(rig, count=10, price="200.02", symbol=AAPL)
    await rig.catch_up(10)
    await rig.go_to("2026-03-02 16:30")
    return agent


def announce(alpaca, kind, **fields):
    alpaca.routes["data"].announced[kind] = [{"ex_date": TUESDAY, "process_date": TUESDAY} | fields]


def enter(broker, kind, *moves, sub_kind=None, usd=0):
    """Each move is a symbol and a change in its count. `usd` comes in a row of its own."""
    about = {"group_id": new_id()} | ({"activity_sub_type": sub_kind} if sub_kind else {})
    for symbol, change in moves:
        listing = broker.listings[symbol]
        broker.ledger.move(0, listing, Holding(symbol, broker.ledger.qty(listing) + D(change), listing.last))
        broker.ledger.report(kind, symbol=symbol, qty=text(change), **about)
    if usd:
        broker.ledger.pay(kind, usd, symbol=moves[0][0], qty="0", **about)


async def settle(rig):
    """Long enough for both rows of a pair to be read."""
    await rig.catch_up(61)
    await rig.catch_up(10)


async def account(rig):
    return (await rig.operator.overview()).accounts[0]


async def protect(rig, **triggers):
    await rig.carry_out(ProtectDraft(market=AAPL, **triggers))


async def said(rig, kind="corporate_action"):
    return [entry.summary for entry in await rig.journal(kind)]


async def assert_no_alarm(rig):
    assert await rig.journal("position.gap", "cash.gap", "halt", "limit.near", "stop.fired") == []


async def assert_books_agree(rig, broker):
    """Also once they have been made again from the stored rows."""

    def lots(tx):
        row = tx.get(AccountRow, "alpaca")
        return (
            sorted(tuple(vars(each).values()) for each in tx.all(LotRow)),
            row.cash_usd,
            row.opening_unrealised_usd,
        )

    before = await rig.desk.store.read(lots)
    await rig.desk.store.write(lambda tx: ledger.rebuild(tx, tx.get(AccountRow, "alpaca")))
    assert await rig.desk.store.read(lots) == before
    board, shown = await scores(rig), await account(rig)
    assert round(sum(each.net_usd for each in board.values()) - broker.profit_usd(), 2) == 0
    assert (shown.differences, shown.unread) == ([], [])
    return board


async def test_a_split_whose_price_comes_hours_before_its_rows(rig, alpaca, broker, scout):
    announce(alpaca, "forward_splits", **FOUR_FOR_ONE)
    await protect(rig, stop_price=D(180), worst_price=D(40))
    resting = await scout.place(2, "199", symbol=AAPL, tif="gtc")
    if resting.state is State.PENDING:
        await rig.approve(resting)

    def moves(before):
        return rig.desk.store.read(lambda tx: large_moves(tx, [rig.desk.account("alpaca")], Alerts(), before))

    _, baselines = await moves({})
    await rig.go_to(f"{TUESDAY} 00:01")
    await rig.catch_up()
    assert await said(rig, "stop.failed") == [
        "Stop 1 leaves 10 shares of AAPL unprotected. Its count and price are from before the split of AAPL. "
        "Protect the new shares of AAPL: the same would be a stop at $45.00."
    ]
    assert broker.open_orders() == []

    broker.quote(AAPL, "49.99", "50.01")
    await rig.go_to(f"{TUESDAY} 09:35")
    await rig.restart()
    await rig.catch_up(120)
    shown = await account(rig)
    assert (shown.day_pnl_usd, shown.unread) == (None, ["The venue has yet to enter the split of AAPL."])
    with refused(Code.MARKET_CLOSED):
        await scout.place(10, "49.99", symbol=AAPL, action="sell")
    with refused(Code.MARKET_CLOSED):
        await protect(rig, stop_price=D(45))

    broker.quote(AAPL, "199.96", "200.04")
    broker.split(AAPL, 4, delay_s=3600)
    await settle(rig)
    await settle(rig)
    await rig.go_to(f"{TUESDAY} 10:45")
    await rig.catch_up(10)
    [position] = (await rig.operator.overview()).positions
    assert (position.count, position.average_price, position.mark) == (40, D("50.005"), 50)
    assert (await account(rig)).day_pnl_usd == D("-0.01")  # last night's fee
    assert (await moves(baselines))[0] == []
    assert await said(rig) == [
        "AAPL has a 4-for-1 split. "
        "Until the venue has entered it, the position has no price and can only be closed.",
        "AAPL had a split: 10 shares became 40. They keep their owners and their total cost.",
    ]
    entry = (await rig.journal("corporate_action"))[-1]
    [notice] = await rig.desk.store.read(lambda tx: about_entry(tx, entry))
    assert "10 shares became 40" in notice.words[-1].text
    score = (await assert_books_agree(rig, broker))["scout"]
    assert (score.realised_usd, score.worst_drawdown_usd) == (0, D("0.21"))  # the spread, and a cent's fee
    await assert_no_alarm(rig)
    await assert_audit_passes(rig)


async def test_a_reverse_split_whose_rows_come_before_its_price(rig, broker, scout):
    await protect(rig, take_price=D(250))
    await rig.go_to(f"{TUESDAY} 07:00")
    broker.split(AAPL, 1, 3)
    broker.quote(AAPL, 201)  # the last trade in the old shares
    await settle(rig)
    await rig.restart()
    await rig.catch_up(10)
    assert (await account(rig)).unread == ["The price of AAPL is still that of the old shares."]
    broker.quote(AAPL, "599.98", "600.02")
    await rig.go_to(f"{TUESDAY} 09:31")
    assert await rig.held() == {(AAPL, "scout"): D("3.333333333")}
    assert round((await account(rig)).day_pnl_usd, 2) == D("-0.01")
    assert "a take-profit at $750.00" in (await said(rig, "stop.failed"))[0]
    await assert_books_agree(rig, broker)
    await assert_no_alarm(rig)


async def test_an_unannounced_split_fires_no_stop_and_can_be_closed_before_its_rows(rig, broker, scout):
    await protect(rig, stop_price=D(180), worst_price=D(40))
    await rig.go_to(f"{TUESDAY} 10:00")
    await scout.place(4, "199.98", symbol=AAPL, action="sell")  # today, in the old shares
    await rig.catch_up(10)
    broker.split(AAPL, 4, delay_s=600)
    rig.clock.advance(3)
    await rig.desk.account("alpaca").book(AAPL, fresh=True)
    await fire_stops(rig.desk, rig.desk.account("alpaca"))
    await settle(rig)
    await settle(rig)
    [position] = (await rig.operator.overview()).positions
    assert [stop.state for stop in position.stops] == ["suspended"]
    assert "24 of AAPL where the books have 6" in (await said(rig))[0]

    await rig.send(CloseDraft(market=AAPL, count=D(4)))
    await settle(rig)
    await rig.catch_up(600)
    await rig.catch_up(10)
    assert await rig.held() == {(AAPL, "scout"): 20}
    score = (await assert_books_agree(rig, broker))["scout"]
    assert score.realised_usd == 4 * D("-0.04") + 4 * D("-0.005")  # sold at 199.98, and at 50.00
    assert (await account(rig)).day_pnl_usd == 4 * D("-0.02") - D("0.01")
    await assert_no_alarm(rig)


async def test_a_close_that_waits_for_the_open_does_not_sell_the_old_count(rig, alpaca, broker, scout):
    announce(alpaca, "reverse_splits", symbol=AAPL, old_rate=10, new_rate=1)
    await rig.send(CloseDraft(market=AAPL))
    assert len(broker.open_orders()) == 1
    await rig.go_to(f"{TUESDAY} 00:01")
    await rig.catch_up()
    assert broker.open_orders() == []


@pytest.mark.parametrize("status", [403, 500])
async def test_a_real_fall_fires_the_stop_though_no_announcement_can_be_read(
    rig, alpaca, broker, scout, status
):
    await protect(rig, stop_price=D(180), worst_price=D(40))
    alpaca.fail(CORPORATE_ACTIONS, html_error(status), times=99)
    await rig.go_to(f"{TUESDAY} 10:00")
    broker.ledger.move(0, broker.listings[AAPL], Holding(AAPL, D("10.1"), D(200)))  # no split explains this
    broker.quote(AAPL, "159.98", "160.02")
    await rig.catch_up(5)
    assert await rig.journal("stop.fired") == []
    *unread, doubt = (await account(rig)).unread
    assert "has jumped" in doubt and len(unread) == (status == 500)
    await rig.catch_up(5)

    async def is_sold():
        return broker.held() == {AAPL: D("0.1")}

    await eventually(is_sold)
    assert len(await rig.journal("stop.fired")) == 1


async def test_a_split_that_was_taken_for_a_fall_yesterday_is_no_gain_today(rig, broker, scout):
    await rig.go_to(f"{TUESDAY} 10:00")
    broker.quote(AAPL, "49.99", "50.01")
    await settle(rig)
    await rig.go_to("2026-03-04 07:00")
    await rig.restart()
    broker.quote(AAPL, "199.96", "200.04")
    broker.split(AAPL, 4)
    await settle(rig)
    assert (await account(rig)).day_pnl_usd == 0
    assert (await assert_books_agree(rig, broker))["scout"].worst_drawdown_usd == D("0.21")


@pytest.mark.parametrize(("change", "price", "usd"), [(30, 50, 0), (-7, 600, 200)])
async def test_a_split_in_one_row_that_has_the_change(rig, broker, scout, change, price, usd):
    await rig.go_to(f"{TUESDAY} 10:00")
    broker.quote(AAPL, price)
    enter(broker, "SPLIT", (AAPL, change), usd=usd)
    for each in broker.ledger.activities[-2:]:
        each.row.pop("group_id", None)
        each.shown_ns += 900 * 10**9 * (each.row["activity_type"] == "SPLIT")
    await rig.catch_up(5)
    broker.place(AAPL, "sell", 1)
    await rig.catch_up(900)
    await settle(rig)
    assert await rig.held() == {(AAPL, "scout"): 9 + change}
    score = (await assert_books_agree(rig, broker))["scout"]
    assert (round(score.realised_usd, 3), score.dividends_usd) == (
        round(price - D("2000.2") / (10 + change), 3),
        usd,
    )


async def test_an_offer_for_some_of_the_shares_does_not_sell_them_all(rig, broker, scout):
    enter(broker, "MA", (AAPL, -4), sub_kind="CMA", usd=1000)
    await settle(rig)
    await settle(rig)
    assert await rig.held() == {(AAPL, "scout"): 6}
    assert [each.count for each in (await account(rig)).position_breaks] == [-4]
    assert (await scores(rig))["scout"].realised_usd == 0


async def test_a_small_stock_dividend_and_a_takeover_by_a_stock_stop_no_trading_in_it(rig, alpaca, broker):
    await holder(rig, count=10, price="200.02", symbol=AAPL)
    await holder(rig, "other", count=1, price="500.01", symbol=SPY)
    announce(alpaca, "stock_dividends", symbol=AAPL, rate=1.05)
    announce(
        alpaca, "stock_mergers", acquiree_symbol=SPY, acquirer_symbol=AAPL, acquiree_rate=2, acquirer_rate=5
    )
    await rig.catch_up(10)
    await protect(rig, stop_price=D(150))
    await rig.go_to(f"{TUESDAY} 10:00")
    enter(broker, "DIV", (AAPL, "0.5"), sub_kind="SDIV")
    broker.ledger.move(0, broker.listings[AAPL], Holding(AAPL, D(13), D(200)))  # before the merger's rows
    await settle(rig)
    await settle(rig)
    assert (await account(rig)).unread == ["The venue has yet to enter the merger of SPY."]
    assert (await rig.held())[AAPL, "scout"] == D("10.5")
    assert await rig.journal("stop.failed", "position.gap") == []


async def test_dividends_reach_their_earner_across_a_split_a_new_symbol_and_a_sale(rig, broker):
    tools = await rig.plain(approval="auto", max_order_usd=5000, max_daily_usd=50_000)
    preview = await tools.ok("preview_order", symbol=AAPL, action="buy", count=10, limit_price="200.02")
    await tools.ok("place_order", confirm_token=preview["confirm_token"])
    await rig.go_to("2026-03-04 10:00")
    broker.split(AAPL, 2)
    rig.clock.advance(1)
    broker.rename(AAPL, "PEAR")
    await settle(rig)
    await rig.send(CloseDraft(market="PEAR"))
    await rig.catch_up(10)
    broker.ledger.pay("DIV", 3, symbol="PEAR", description="Rec Date: 2026-03-03")
    await rig.go_to("2026-03-05 10:00")
    broker.ledger.pay("DIV", 2, symbol=AAPL, qty="10")
    broker.ledger.pay("DIV", 7, symbol="PEAR", qty="3")  # on shares from before the books
    enter(broker, "DIV", ("PEAR", 1), sub_kind="SDIV")
    await settle(rig)

    assert await rig.held() == {("PEAR", "scout"): 1}
    await assert_books_agree(rig, broker)
    results = await tools.ok("get_results")
    assert D(results["dividends_usd"]) == 5
    assert [(each["by"], each.get("dividend_usd") or each.get("note")) for each in results["trades"]] == [
        ("dividend", "2.00"),
        ("dividend", "3.00"),
        ("a close of operator:ana", None),
        ("symbol change", "Your 20 became 20 of PEAR, at the same cost."),
        ("split", "Your 10 became 20 of AAPL, at the same cost."),
        ("you", None),
    ]


async def test_a_late_fill_from_before_a_split_and_a_new_symbol(rig, broker, scout):
    await rig.go_to(f"{TUESDAY} 10:00")
    broker.place(AAPL, "buy", 5)
    broker.ledger.activities[-1].shown_ns += 150 * 10**9
    rig.clock.advance(1)
    broker.split(AAPL, 2)
    rig.clock.advance(1)
    broker.rename(AAPL, "PEAR")
    await rig.catch_up(45)
    assert len(await said(rig)) == 2
    await rig.catch_up(110)
    assert await rig.held() == {("PEAR", "scout"): 20, ("PEAR", None): 10}
    await assert_books_agree(rig, broker)


async def test_a_new_symbol_keeps_the_round_trip_and_widens_no_allowlist(rig, broker):
    scout = await rig.add_agent(approval="auto", max_order_usd=5000, max_daily_usd=50_000, allow=("AAP*",))
    bought = await scout.place(10, "200.02", symbol=AAPL)
    await rig.catch_up(10)
    broker.quote(AAPL, "210", "210.04")
    await rig.catch_up(10)
    await scout.place(5, "210", symbol=AAPL, action="sell")
    await rig.catch_up(10)
    old_id = await rig.instrument_id(AAPL)
    broker.rename(AAPL, "PEAR", delay_s=300)
    await settle(rig)
    await settle(rig)
    await rig.catch_up(3600)
    assert (await said(rig))[-1].endswith(
        "scout cannot trade PEAR until you add it with `agent set --allow`."
    )
    assert (await describe(rig.desk, [old_id]))[0].became_id == await rig.instrument_id("PEAR")

    broker.quote("PEAR", "199", "199.04")
    await rig.catch_up(10)
    await rig.send(CloseDraft(market="PEAR"))
    await rig.catch_up(10)
    score = (await assert_books_agree(rig, broker))["scout"]
    assert (score.realised_usd, score.wins, score.losses) == (D("49.90") - D("5.10"), 1, 0)
    assert (await rig.operator.story(bought.pending_id)).made.realised_usd == D("44.80")
    await assert_no_alarm(rig)


async def test_what_waits_is_voided_and_what_was_declined_is_converted(rig, alpaca, broker):
    scout = await rig.add_agent(max_order_usd=5000, max_daily_usd=50_000)
    announce(alpaca, "forward_splits", **FOUR_FOR_ONE)
    declined = await scout.place(10, "200.02", symbol=AAPL)
    await rig.operator.act(Reject(pending_id=declined.pending_id, reason="No"))
    await rig.go_to("2026-03-02 23:59:50")
    waiting, staged = await scout.place(1, "200", symbol=AAPL), await scout.staged(1, "201", symbol=AAPL)
    await rig.catch_up(20)
    assert (await rig.read(waiting)).state is State.VOIDED
    with refused(Code.CONFIRM_TOKEN_INVALID):
        await scout.submit(staged)
    broker.quote(AAPL, "50.99", "51.01")
    await rig.go_to(f"{TUESDAY} 10:00")
    await follow_next(rig.desk, rig.desk.account("alpaca"))
    assert (await scores(rig))["scout"].declined_pnl_usd == 40 * 51 - D("2000.20")


async def test_cash_in_lieu_stock_dividends_mergers_and_spin_offs(rig, broker):
    prices = {"THIRDS": 600, "PAYS": 190, "MERGES": 200, "SOLD": 200, "FAILS": 200, "PARENT": 150}
    broker.listings |= {name: Listing(name, name, 200, 200) for name in prices}
    broker.deposit(5000)
    await rig.catch_up(20)
    for name in prices:
        await holder(rig, name.lower(), 10, "200", symbol=name)
    await rig.go_to(f"{TUESDAY} 10:00")
    for name, price in prices.items():
        broker.quote(name, price)
    enter(broker, "SPLIT", ("THIRDS", -10), ("THIRDS", 3), sub_kind="RSPLIT", usd=200)
    enter(broker, "DIV", ("PAYS", "0.5"), sub_kind="SDIV")
    enter(broker, "MA", ("MERGES", -10), (SPY, 3), sub_kind="SCMA", usd=500)
    enter(broker, "MA", ("SOLD", -10), sub_kind="CMA", usd=2100)
    enter(broker, "REORG", ("FAILS", -10), sub_kind="WRM")
    enter(broker, "SPIN", ("PARENT", -10), ("PARENT", 10), (SPY, 1))
    await settle(rig)
    await rig.restart()
    await settle(rig)
    assert await rig.held() == {
        ("THIRDS", "thirds"): 3,
        ("PAYS", "pays"): D("10.5"),
        (SPY, "merges"): 3,
        ("PARENT", "parent"): 10,
        (SPY, "parent"): 1,
    }
    board = await assert_books_agree(rig, broker)
    assert {
        name: (each.realised_usd, each.funding_usd, each.unrealised_usd) for name, each in board.items()
    } == {
        "thirds": (0, 200, -200),
        "pays": (0, 0, -5),
        "merges": (0, 500, -500),
        "sold": (100, 0, 0),
        "fails": (-2000, 0, 0),
        "parent": (0, 0, 0),
    }
    await assert_no_alarm(rig)


async def test_a_past_split_touches_nothing_that_was_placed_since(rig, alpaca, broker):
    announce(alpaca, "forward_splits", **FOUR_FOR_ONE)
    broker.quote(AAPL, "49.99", "50.01")
    await rig.go_to("2026-03-04 10:00")
    scout = await holder(rig, count=10, price="50.01", symbol=AAPL)
    await scout.place(1, "49.50", symbol=AAPL)
    await rig.catch_up(10)
    assert len(broker.open_orders()) == 1
    assert await rig.journal("corporate_action", "order.cancel_asked") == []
    assert (await assert_books_agree(rig, broker))["scout"].unrealised_usd == D("-0.10")


async def test_an_order_that_the_venue_replaces_has_its_new_terms(rig, broker):
    scout = await holder(rig, count=2, price="199", symbol=AAPL, tif="gtc")
    await rig.catch_up(10)
    broker.split(AAPL, 4)
    broker.rename(AAPL, "PEAR", replaces_orders=True)
    await rig.catch_up(10)
    assert await said(rig, "order.replaced") == [
        "Order 1 was replaced at the venue, and is now BUY 8 shares at $49.75 on PEAR"
    ]
    broker.fill(broker.last_order.id, 5)
    await rig.catch_up(10)
    [order] = (await rig.operator.overview()).orders
    assert (order.agent, order.resting_count) == (scout.name, 3)
    assert await rig.held() == {("PEAR", "scout"): 5}


async def test_a_break_that_came_first_is_explained(rig, broker, scout):
    await rig.go_to(f"{TUESDAY} 10:00")
    enter(broker, "MA", (AAPL, -10), (SPY, "4.2"), sub_kind="SMA")
    for each in broker.ledger.activities[-2:]:
        each.shown_ns += 3600 * 10**9
    await settle(rig)
    await settle(rig)
    assert len((await account(rig)).position_breaks) == 2
    await rig.catch_up(3600)
    assert await rig.held() == {(SPY, "scout"): D("4.2")}
    assert "This explains the difference" in (await said(rig))[-1]
    await assert_books_agree(rig, broker)


async def test_shares_from_rows_of_no_known_shape_are_a_difference(rig, broker, scout):
    enter(broker, "SPIN", (SPY, 1))
    await settle(rig)
    await settle(rig)
    assert [(each.instrument.symbol, each.count) for each in (await account(rig)).position_breaks] == [
        (SPY, 1)
    ]


async def test_a_split_that_the_account_never_gets_is_not_waited_for_for_ever(rig, alpaca, broker, scout):
    announce(alpaca, "forward_splits", **FOUR_FOR_ONE)
    await rig.go_to(f"{TUESDAY} 09:00")
    broker.quote(AAPL, "49.99", "50.01")
    await rig.go_to("2026-03-09 10:00")
    await settle(rig)
    assert (await assert_books_agree(rig, broker))["scout"].unrealised_usd == D("-1500.20")
