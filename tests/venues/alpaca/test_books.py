"""The books through Alpaca's fees, payments, options and transfers. Every figure was worked out by hand."""

import json
from dataclasses import replace
from decimal import Decimal as D

import pytest

from signoff_console.score_wording import income
from signoff_server.store.records import StopRow
from signoff_shared.api.drafts import CloseDraft
from tests.venues.alpaca.bookkeeping import (
    agents,
    assert_books_agree,
    assert_pnl_adds_up,
    assert_rebuild_changes_nothing,
    differences,
    nets,
    scores,
    trade,
    wait_out,
)
from tests.venues.alpaca.ledger import COIN_FEE_RATES, Activity, Holding
from tests.venues.alpaca.listings import AAPL, BTC, ETH, OPTION, SPY
from tests.venues.alpaca.rig import serving
from tests.venues.alpaca.stand_in import html_error
from tests.venues.alpaca.timeline import parse_ns
from tests.venues.alpaca.trading_routes import ACTIVITIES, PLACE
from tests.venues.support import specs


def move(broker, symbol, qty, usd=0):
    """With no fill and no row."""
    listing = broker.listings[symbol]
    before = broker.ledger.holdings.get(listing, Holding(listing.position_symbol, average_price=listing.last))
    broker.ledger.move(D(usd), listing, replace(before, qty=before.qty + D(qty)))


async def close(rig, symbol, owner):
    await rig.send(CloseDraft(market=symbol, owner=owner))
    await rig.catch_up()


async def fees(rig):
    return {owner: score.fees_usd for owner, score in (await scores(rig)).items()}


async def test_a_coin_is_bought_net_closed_whole_and_its_late_fee_rows_count_for_nothing(rig, broker):
    broker.quote(BTC, "73521.98")
    [scout] = await agents(rig, "scout")
    await trade(scout, "buy", "0.000204026", BTC, 73600, tif="ioc")
    await rig.catch_up()
    assert await rig.held() == {(BTC, "scout"): D("0.000203515")}

    await close(rig, BTC, "scout")
    await rig.restart()
    await rig.catch_up(34 * 3600)

    # $15.00 went out. $14.96 came in, less a fee of $0.04.
    assert (await rig.held(), broker.held(), round((await nets(rig))["scout"], 5)) == ({}, {}, D("-0.08"))
    assert await rig.journal("fee.corrected", "payment") == []
    await assert_books_agree(rig, broker)


async def test_of_two_agents_in_one_coin_each_pays_its_own_rate_and_closes_to_nothing(rig, broker):
    maker, taker = await agents(rig, "maker", "taker")
    await trade(maker, "buy", "1", ETH, 2990)
    resting = broker.last_order
    broker.fill(resting.id, "0.4")  # at once, so that it is taken for a taker's
    await trade(taker, "buy", "0.5", ETH, 3001)
    rig.clock.advance(5)
    broker.fill(resting.id, "0.6")
    await rig.catch_up()

    assert await rig.held() == {(ETH, "maker"): D("0.9985"), (ETH, "taker"): D("0.49875")}
    [corrected] = await rig.journal("fee.corrected")
    assert corrected.summary == "maker: the fee on a trade of ETH/USD was 0.0006 ETH, not 0.001"
    assert await fees(rig) == {"maker": D("4.485"), "taker": D("3.75125")}
    await close(rig, ETH, "maker")
    await close(rig, ETH, "taker")
    assert (await rig.held(), broker.held()) == ({}, {})
    await assert_books_agree(rig, broker)
    await assert_rebuild_changes_nothing(rig)


async def test_a_close_before_any_pass_has_corrected_the_fee_leaves_nothing(rig, broker):
    [scout] = await agents(rig, "scout")
    await trade(scout, "buy", "1", ETH, 2990)
    broker.fill(broker.last_order.id)
    rig.clock.advance(3)

    await close(rig, ETH, "scout")

    assert (await rig.held(), broker.held()) == ({}, {})


async def test_a_stop_covers_the_corrected_count_though_another_fill_waits_on_an_unknown(rig, alpaca, broker):
    scout = await rig.add_agent(max_order_usd=5000, max_daily_usd=9000)
    await rig.approve(await scout.place(1, 2990, symbol=ETH), stop_price=D(2800))
    broker.fill(broker.last_order.id)
    alpaca.fail(PLACE, html_error(504))
    assert (await rig.approve(await scout.place(1, "200.02", symbol=AAPL))).state == "unknown"
    del broker.orders[broker.place(AAPL, "buy", 1).id]  # so nothing says whose its fill is
    rig.clock.advance(40)

    await wait_out(rig)

    [stop] = await rig.desk.store.read(lambda tx: tx.all(StopRow))
    assert "a fill" in rig.desk.accounts["alpaca"].books.unread
    assert (stop.count, await rig.journal("position.gap", "halt")) == (D("0.9985"), [])


async def test_fills_at_a_tier_that_ended_while_the_server_was_down_cost_what_they_did(rig, broker):
    [scout] = await agents(rig, "scout")
    await trade(scout, "buy", "1", ETH, 3001)
    await rig.catch_up()
    await trade(scout, "sell", "0.5", ETH, 3100)
    sale = broker.last_order
    await trade(scout, "buy", "1", ETH, 2900)
    await rig.stop()
    rig.clock.advance(60)
    broker.fill(sale.id), broker.fill(broker.last_order.id)
    broker.ledger.crypto_tier = 3
    rig.clock.advance(3600)
    await rig.start()

    await assert_books_agree(rig, broker)
    assert await rig.held() == {(ETH, "scout"): D("1.496")}
    assert await fees(rig) == {"scout": D("7.5025") + D("2.33") + D("4.35")}


@pytest.mark.parametrize(("wait_s", "count"), [(0, "0.0026"), (0, "-0.0026"), (10, "0.0001")])
async def test_coins_that_no_fee_explains_are_a_break(rig, broker, wait_s, count):
    [scout] = await agents(rig, "scout")
    await trade(scout, "buy", "1", ETH, 3001)
    await rig.catch_up(wait_s)
    move(broker, ETH, count)

    await wait_out(rig)

    [gap] = await rig.journal("position.gap")
    assert (gap.data["count"], len(await rig.journal("halt")), await rig.journal("fee.corrected")) == (
        count,
        1,
        [],
    )


async def test_a_rate_above_the_schedule_is_a_fee_and_no_break(rig, broker, monkeypatch):
    monkeypatch.setitem(COIN_FEE_RATES, 1, (D("0.002"), D("0.004")))
    broker.place(ETH, "buy", 1), broker.place(ETH, "sell", "0.5")

    await assert_books_agree(rig, broker)
    assert await fees(rig) == {None: D("12.004") + D("6.00")}


async def test_sales_whose_fees_leave_the_cash_a_day_later(rig, broker):
    broker.ledger.rounds_fills = False
    [scout] = await agents(rig, "scout")
    await trade(scout, "buy", "1", ETH, 3001)
    broker.place(ETH, "buy", 1)
    await rig.catch_up(10)
    await trade(scout, "sell", "0.333333", ETH, 2990, tif="ioc")  # a fee of $2.50
    rig.clock.advance(0.1)
    broker.place(ETH, "sell", "0.777777")  # $5.84
    broker.ledger.move(D("8.34"))
    await wait_out(rig)
    await wait_out(rig)
    for usd in ("-5.84", "-2.50"):
        await rig.catch_up(43_200)
        broker.ledger.move(D(usd))
        await assert_books_agree(rig, broker)
    paid = {owner: round(usd - D("7.5025"), 2) for owner, usd in (await fees(rig)).items()}
    assert paid == {"scout": D("2.50"), None: D("5.84")}


async def test_a_difference_on_show_is_not_taken_into_a_later_fee_and_an_unknown_row_is_one(rig, broker):
    broker.ledger.pay("NEWKIND", "0.50")
    await wait_out(rig)
    broker.place(ETH, "buy", 1)
    broker.place(ETH, "sell", "0.9975")

    await wait_out(rig)

    [difference] = await differences(rig)
    assert difference.startswith("$0.50 more cash") and await fees(rig) == {None: D("14.985")}


async def test_a_deposit_that_is_listed_late_does_not_stay_in_a_fee(rig, broker):
    broker.place(ETH, "buy", 2)
    for hundredths in range(5, 20):
        broker.place(ETH, "sell", D(hundredths) / 100, time_in_force="gtc")
    broker.ledger.deposited_usd += 5
    broker.ledger.pay("CSD", 5, delay_s=3600)
    await wait_out(rig)
    await rig.catch_up(3600)

    await assert_books_agree(rig, broker)
    assert await fees(rig) == {None: D("15.005") + D("13.54")}


@pytest.mark.parametrize("rounds_fills", [True, False])
async def test_cents_that_are_rounded_away_add_up_to_no_difference(rig, broker, rounds_fills):
    broker.ledger.rounds_fills = rounds_fills
    broker.quote(ETH, "0.000012345", size=10**9)
    for _ in range(10):
        broker.place(AAPL, "buy", "0.01002")  # $2.0042004
    broker.place(ETH, "buy", "1000000.000000001", "0.000012345")

    await wait_out(rig)

    assert await rig.held() == {(AAPL, None): D("0.1002"), (ETH, None): D("997500")}
    assert await rig.journal("cash.gap", "position.gap") == []
    assert abs((await nets(rig))[None] - broker.profit_usd()) < D("0.005")


async def test_the_recorded_activities_come_to_the_recorded_cash(alpaca, broker, tmp_path):
    sale, _, _, buy, _ = rows = json.loads((specs("alpaca") / "activities.json").read_text())
    alpaca.clock.now_ns = parse_ns("2026-10-10T00:00:00Z")
    async with serving(alpaca, tmp_path) as rig:
        for row in rows:
            at_ns = parse_ns(row.get("created_at") or row["transaction_time"])
            shown_ns = parse_ns("2026-10-14T00:00:00Z") if row["activity_type"] == "CFEE" else at_ns
            broker.ledger.activities.append(Activity(row, at_ns, shown_ns))
        for row, count, usd in ((buy, "0.000117817", "-9.80"), (sale, "-0.000117817", "9.68")):
            rig.clock.now_ns = parse_ns(row["transaction_time"])
            move(broker, BTC, count, usd)
            await rig.catch_up(60)
        await rig.catch_up(2 * 86_400)

        await assert_books_agree(rig, broker)
        assert (round((await nets(rig))[None], 5), await rig.journal("fee.corrected")) == (D("-0.12"), [])


async def test_regulatory_fees_go_to_the_trades_behind_them_even_those_from_before(alpaca, broker, tmp_path):
    broker.ledger.move(D(40_000))
    broker.quote(SPY, 500)
    broker.place(SPY, "buy", 15), broker.place(SPY, "sell", 15)
    broker.place(ETH, "buy", 1), broker.place(ETH, "sell", "0.9975")
    alpaca.clock.advance(600)
    broker.ledger.deposited_usd = broker.equity_usd()
    async with serving(alpaca, tmp_path) as rig:
        seller, buyer = await agents(rig, "seller", "buyer")
        await trade(seller, "buy", 5, SPY, 500)
        await trade(buyer, "buy", 10, SPY, 500)
        await rig.catch_up(10)
        await close(rig, SPY, "seller")
        await rig.go_to("2026-03-04 10:00")

        # REG is $0.28 on sales of 15 and 5, TAF $0.01 on the same, and CAT $0.01 on trades of 30, 10 and 10.
        assert await fees(rig) == {None: D("0.2235"), "seller": D("0.0745"), "buyer": D("0.002")}
        await assert_books_agree(rig, broker)
        await assert_rebuild_changes_nothing(rig)


@pytest.mark.parametrize("about", [{"description": "Cash DIV @ 0.25, Rec Date: 2026-03-03"}, {"qty": "8"}])
async def test_a_dividend_and_its_tax_go_to_the_holders_of_record(rig, broker, about):
    early, late = await agents(rig, "early", "late")
    await trade(early, "buy", 6, AAPL, "200.02")
    broker.place(AAPL, "buy", 2)
    await rig.go_to("2026-03-03 10:00")
    await close(rig, AAPL, "early")
    await trade(late, "buy", 5, AAPL, "200.02")
    await rig.go_to("2026-03-12 09:00")
    broker.ledger.pay("DIV", 2, symbol=AAPL, **about)
    broker.ledger.pay("DIVNRA", "-0.60", symbol=AAPL)
    broker.ledger.pay("INT", 3)

    await assert_books_agree(rig, broker)
    for rows in ((await scores(rig)).values(), await rig.operator.report(0, 2**62)):
        paid = {row.agent: income(row) for row in rows if row.funding_usd}
        assert paid == {
            "early": {"dividends": D("1.05"), "funding": 0},
            None: {"dividends": D("0.35"), "funding": 3},
        }
    await assert_rebuild_changes_nothing(rig)


async def test_a_dividend_is_part_of_no_later_round_trip(rig, broker):
    [scout] = await agents(rig, "scout")
    for day in ("03", "04"):
        await trade(scout, "buy", 6, AAPL, "200.02")
        await rig.go_to(f"2026-03-{day} 10:00")
        if day == "04":
            broker.ledger.pay("DIV", 5, symbol=AAPL, description="Rec Date: 2026-03-03")
            await rig.catch_up(11)
        await close(rig, AAPL, "scout")

    for _ in range(2):
        score = (await scores(rig))["scout"]
        assert (score.dividends_usd, score.wins, score.losses) == (5, 0, 2)
        await assert_rebuild_changes_nothing(rig)


async def test_cash_moved_is_no_pnl_and_late_corrected_and_canceled_rows_are_followed(rig, alpaca, broker):
    late = broker.ledger.pay("INT", "1.25", delay_s=3 * 86_400)
    await rig.catch_up(2 * 86_400)
    broker.deposit(500), broker.deposit(-200), broker.deposit(-50, "JNLC")
    fee = broker.ledger.pay("FEE", -25, description="Wire fee")
    await rig.catch_up(11)
    await rig.catch_up(86_400)
    assert await nets(rig) == {None: D("-23.75")}

    late |= {"status": "correct", "net_amount": "1.5"}
    fee |= {"status": "canceled"}
    broker.ledger.move(D("25.25"))
    await wait_out(rig)
    await rig.restart()
    await rig.catch_up()

    await assert_pnl_adds_up(rig, broker)
    assert await nets(rig) == {None: D("1.5")}
    assert (await rig.journal("payment"))[-1].summary == "Fee: $0.00, corrected from -$25.00"
    calls = len(alpaca.received(ACTIVITIES))
    for _ in range(4):
        await rig.catch_up(5)
    assert len(alpaca.received(ACTIVITIES)) - calls == 4 + 2


async def test_outside_shorts_and_options_count_in_equity_and_stop_nothing(rig, broker):
    broker.place(SPY, "sell", 4)
    broker.place(OPTION, "buy", 2)
    broker.quote(SPY, 490), broker.quote(OPTION, 6)
    broker.dividend(SPY, "1.50")
    await assert_books_agree(rig, broker)
    assert await nets(rig) == {None: 4 * D("9.99") + 200 * D("0.90") - 6}

    broker.place(SPY, "buy", 4)
    move(broker, OPTION, -2)
    broker.ledger.report("OPEXP", symbol=OPTION, qty="-2")
    await assert_books_agree(rig, broker)
    assert (await rig.held(), await nets(rig)) == ({}, {None: 4 * D("9.99") - 1020 - 6})


@pytest.mark.parametrize(("side", "kind", "sign"), [("buy", "OPEXC", 1), ("sell", "OPASN", -1)])
async def test_an_exercise_or_assignment_that_is_listed_a_day_late_halts_nothing(
    rig, broker, side, kind, sign
):
    [scout] = await agents(rig, "scout")
    broker.place(OPTION, side, 1)
    await rig.catch_up()
    move(broker, OPTION, -sign)
    move(broker, AAPL, 100 * sign, -20_000 * sign)
    broker.ledger.report(kind, symbol=OPTION, qty=str(-sign), delay_s=86_400)
    broker.ledger.report("OPTRD", -20_000 * sign, symbol=AAPL, qty=str(100 * sign), delay_s=86_400)
    await wait_out(rig)
    assert len(await differences(rig)) == 3

    await rig.catch_up(86_400)

    await assert_pnl_adds_up(rig, broker)
    assert (await rig.held(), await rig.journal("halt")) == ({(AAPL, None): 100 * sign}, [])
    broker.deposit(20_000)
    await rig.catch_up(3)
    assert (await scout.place(1, "500.01", symbol=SPY)).state == "accepted"


async def test_an_agents_shares_that_are_called_away_close_at_the_strike_once_it_is_listed(rig, broker):
    broker.deposit(20_000)
    await rig.catch_up(3)
    [scout] = await agents(rig, "scout")
    await trade(scout, "buy", 100, AAPL, "200.02")
    broker.place(OPTION, "sell", 1)
    await rig.catch_up(10)
    move(broker, OPTION, 1), move(broker, AAPL, -100, 20_000)
    broker.ledger.report("OPASN", symbol=OPTION, qty="1", delay_s=86_400)
    broker.ledger.report("OPTRD", 20_000, symbol=AAPL, qty="-100", delay_s=86_400)
    await wait_out(rig)
    assert (await rig.held(), len(await differences(rig))) == ({}, 3)

    await rig.catch_up(86_400)

    await assert_pnl_adds_up(rig, broker)
    score, shown = (await scores(rig))["scout"], (await rig.operator.overview()).accounts[0]
    assert (score.realised_usd, score.losses, await rig.journal("halt")) == (-2, 1, [])
    assert shown.day_pnl_usd == -score.fees_usd


async def test_coins_sent_in_and_out_are_a_deposit_and_a_withdrawal_at_their_mark(rig, broker):
    for count, price in ((2, 3000), (-1, 3100)):
        broker.quote(ETH, price)
        await rig.catch_up(3)
        move(broker, ETH, count)
        row = broker.ledger.report("OCT", symbol="ETHUSD", qty=str(count))
        broker.ledger.deposited_usd += count * price
        await assert_books_agree(rig, broker)
    assert (await rig.held(), await nets(rig)) == ({(ETH, None): 1}, {None: 200})

    row["status"] = "canceled"
    move(broker, ETH, 1)
    broker.ledger.deposited_usd += 3100
    await assert_books_agree(rig, broker)
    assert await rig.held() == {(ETH, None): 2}


async def test_a_trade_of_one_coin_for_another_moves_both_and_no_cash(rig, broker):
    broker.place(BTC, "buy", "0.1")
    await rig.catch_up(10)
    fill = broker.ledger.activities[1].row
    for number, (side, eth, btc) in enumerate(
        [("buy", "0.9975", "-0.0375"), ("sell", "-0.5", "0.018703125")]
    ):
        qty = "1" if side == "buy" else "0.5"
        changes = {
            "id": f"{fill['id']}{number}",
            "symbol": "ETH/BTC",
            "side": side,
            "qty": qty,
            "price": "0.0375",
        }
        broker.ledger.activities.append(Activity(fill | changes, broker.now_ns(), broker.now_ns()))
        move(broker, ETH, eth), move(broker, BTC, btc)

    await assert_books_agree(rig, broker)
    assert await rig.held() == {(ETH, None): D("0.4975"), (BTC, None): D("0.080953125")}
