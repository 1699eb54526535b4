"""scoreboard, and report by market and by trade."""

import csv
import io
from decimal import Decimal as D

import pytest

from signoff_server.store import ledger
from signoff_server.store.records import AccountRow
from signoff_shared.api.actions import Reject
from signoff_shared.api.drafts import CloseDraft
from tests.books.support import GENEROUS, later
from tests.support.faults import trade_outside
from tests.support.rig import EVENT, PERP
from tests.support.zones import NEW_YORK, time_zone

AMOUNTS = ("volume_usd", "fees_usd", "realised_usd", "funding_usd", "net_usd")


async def rows(signoff, options):
    return list(csv.DictReader(io.StringIO((await signoff(f"report --format csv {options}")).stdout)))


@pytest.fixture
async def traded(signoff, rig):
    """On 2 March scout buys 100 YES and a perpetual. On the 3rd, 30 more are bought by hand, and YES wins."""
    scout = await rig.add_agent(**GENEROUS)
    await scout.place(100, "0.63")
    await scout.place(2, "41.30", symbol=PERP)
    await rig.act(Reject(pending_id=(await (await rig.add_agent("asks")).place(50, "0.63")).pending_id))
    await later(rig, 12 * 3600)
    await trade_outside(rig, 30, "0.63")
    await scout.place(5, "41.20", symbol=PERP, action="sell")
    await signoff(f"paper resolve {EVENT} YES")


async def test_every_statement_and_the_scoreboard_add_up_to_the_same_books(signoff, traded):
    statements = [await rows(signoff, f"--by {by}") for by in ("agent", "market", "trade")]
    board = (await signoff("scoreboard --json")).json["agents"]

    for name in AMOUNTS:
        assert len({sum(D(row[name]) for row in statement) for statement in statements}) == 1, name
    for name in ("fees_usd", "realised_usd", "funding_usd"):
        assert sum(D(row[name]) for row in board) == sum(D(row[name]) for row in statements[0])
    assert [(row["agent"], row["market"], row["realised_usd"]) for row in statements[1]] == [
        ("scout", EVENT, "37"),
        ("scout", PERP, "-0.2"),
        ("(outside)", EVENT, "11.1"),
    ]
    told = ("agent", "kind", "action", "side", "count", "price", "pending_id")
    assert [" ".join(filter(None, map(row.get, told))) for row in statements[2]] == [
        "scout trade buy yes 100 0.63 1",
        "scout trade buy 2 41.3 2",
        "scout funding",
        "scout funding",
        "(outside) trade buy yes 30 0.63",
        "scout trade sell 5 41.2 4",
        "(outside) settlement sell yes 30 1",
        "scout settlement sell yes 100 1",
    ]
    by_market = (await signoff("report --by market")).words
    assert "scout FED-CUT-1 1 $63.00 $0.63 +$37.00" in by_market
    assert "paper (PAPER, simulated money)" in by_market and "Open positions are left out" in by_market
    assert "scout FED-CUT-1 settle 100 YES at $1.00 +$37.00" in (await signoff("report --by trade")).words


async def test_the_scoreboard_says_what_is_simulated_hypothetical_or_thin(signoff, traded):
    words = (await signoff("scoreboard")).words

    assert "paper (PAPER, simulated money)" in words and "(outside) +$11.10" in words
    assert "Hypothetical: 1 of 1 would have filled, and made +$18.19 after fees. Too few" in words
    asks, *_ = (await signoff("scoreboard --json --since 2026-03")).json["agents"]
    assert (asks["declined_pnl_usd"], asks["declined_is_hypothetical"]) == ("18.185", True)
    assert (await signoff("scoreboard --json --since today")).json["agents"][0]["rejected"] == 0
    for day in ("2026-04", "03/02/2026", "2026-13", "0000"):
        await signoff(f"scoreboard --since {day}", status=2)
    await signoff("paper fault down")
    assert "cannot be read" not in words and "cannot be read" in (await signoff("scoreboard")).words


async def test_a_statement_is_of_one_owner_and_any_month_in_the_local_zone(signoff, traded):
    assert {row["agent"] for row in await rows(signoff, "--by trade --agent outside")} == {"(outside)"}
    assert len(await rows(signoff, "--by trade --agent Scout --since 2026-03 --until 2026-03")) == 6
    assert await rows(signoff, "--until 2026-02") == await rows(signoff, "--agent ana") == []
    assert "Did you mean scout?" in (await signoff("report --agent scuot", status=1)).words

    with time_zone(NEW_YORK):
        [first, *_, last] = await rows(signoff, "--by trade --since today")

        assert (first["time"], first["zone"], last["time"]) == (
            "2026-03-02 09:00:00",
            "EST",
            "2026-03-02 21:00:00",
        )
        assert "From 2026-03-02 to 2026-03-02, EST" in (await signoff("report --since today")).words
        assert "Since 2026-03-02, 00:00 EST" in (await signoff("scoreboard --since today")).words
        assert "a UTC day, which ends at 19:00 EST" in (await signoff("limits show")).words


async def test_what_an_account_made_on_paper_is_not_called_live_once_it_is(signoff, traded, rig):
    def go_live(tx):
        ledger.reset_books(tx, account := tx.get(AccountRow, "paper"))
        account.mode = "live"

    rig.stop_task("reconcile paper")
    await rig.desk.store.write(go_live)

    for by in ("agent", "market", "trade"):
        assert {row["mode"] for row in await rows(signoff, f"--by {by}")} == {"paper"}
    assert {row["net_usd"] for row in (await signoff("scoreboard --json")).json["agents"]} == {"0"}


async def test_a_day_of_23_hours_with_one_close_of_two_agents_is_the_same_everywhere(signoff, rig):
    """In New York, 8 March runs from 05:00 UTC to 04:00 UTC on the 9th."""
    scout, other = await rig.add_agent(**GENEROUS), await rig.add_agent("other", **GENEROUS)
    await later(rig, (5 * 24 + 15) * 3600 - 60)  # 23:59 on the 7th
    await scout.place(100, "0.63")
    await later(rig, 120)
    await other.place(50, "0.63")
    await later(rig, 23 * 3600 - 120)  # 23:59 on the 8th
    await rig.move_price("0.70")
    await rig.send(CloseDraft(market=EVENT, count=120))
    await later(rig, 120)
    await other.place(30, "0.69", action="sell")
    await rig.tick()

    with time_zone(NEW_YORK):
        day = await rows(signoff, "--by trade --since 2026-03-08 --until 2026-03-08")
        since = await rows(signoff, "--since 2026-03-08")
        board = (await signoff("scoreboard --json --since 2026-03-08")).json["agents"]

    assert [" ".join(map(row.get, ("time", "zone", "agent", "count", "net_usd"))) for row in day] == [
        "2026-03-08 00:01:00 EST other 50 -0.315",
        "2026-03-08 23:59:00 EDT scout 100 5.31",  # 100 × 0.06, less a fee of 0.69
        "2026-03-08 23:59:00 EDT other 20 1.062",
    ]
    told = ("agent", "realised_usd", "fees_usd")
    expected = [["other", "3", "0.66"], ["scout", "6", "0.69"]]
    assert [list(map(row.get, told)) for row in since] == expected
    assert [list(map(row.get, told)) for row in board[:2]] == expected
