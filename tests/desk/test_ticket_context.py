"""What a ticket says of an order's event, and of its agent's past."""

from dataclasses import replace
from decimal import Decimal

from signoff_server.store.records import AccountRow
from signoff_shared.api.actions import ResetPaper, SetAgent
from signoff_shared.api.drafts import OrderDraft
from signoff_shared.api.sentences import read
from tests.books.support import GENEROUS, on_kalshi
from tests.support.rig import EVENT, FROZEN_PAPER, Rig
from tests.venues.kalshi.listings import FED, HOLD


async def test_a_ticket_names_the_outcome_and_gives_the_event_the_past_and_the_record(tmp_path):
    async with on_kalshi(tmp_path) as rig:
        scout, other = await rig.add_agent(), await rig.add_agent("other", **GENEROUS)

        async def facts_of(request):
            ticket = await rig.operator.ticket(request.pending_id)
            [leg] = ticket.legs
            return {
                each.label: read(each.sentence, ticket.now_ns)
                for each in (*leg.facts, *leg.context, ticket.record)
            }

        rig.quote("0.58", "0.60")
        first = await rig.buy(scout, 100, "0.60")
        assert first.legs[0].instrument.title == "[YES = Cut] Fed decision in March?"
        assert (await facts_of(first))["Here"] == "no trades in this market yet"
        await rig.approve(first)  # its fee is $1.68
        await rig.buy(other, 10, "0.40", ticker=HOLD)

        staged = await scout.staged(50, "0.45", symbol=HOLD)
        claimed = replace(staged, intent=replace(staged.intent, probability=Decimal("0.7")))
        facts = await facts_of(await scout.submit(claimed))
        assert facts["Break-even"] == "46.7% chance of YES · market 49.5% · agent claims 70%"
        assert facts["Event"] == "$60.00 → $82.50 in 2 markets · whole account $64.00 → $86.50"
        assert facts["Record"] == "net -$2.68 · none closed · 1 approved · realised today $0.00 · fees $1.68"

        facts = await facts_of(await scout.place(40, "0.58", symbol=FED, action="sell"))
        assert facts["Result"] == "-$1.48 after its fee, on contracts opened at $0.60"
        assert facts["Event"].startswith("$82.50 → $58.50 in 2 markets")
        assert facts["Here"] == "bought YES at $0.60 19 s ago · 1 in, 0 out · realised $0.00 · fees $1.68"

        # Kalshi nets, so 130 NO close the 100 YES.
        facts = await facts_of(await scout.place(130, "0.42", symbol=FED, side="no"))
        assert facts["Position"].startswith("100 YES → 30 NO")
        assert facts["Event"].startswith("$82.50 → $35.10")


async def test_what_was_realised_today_leaves_out_another_mode_and_books_that_were_reset(tmp_path):
    async with Rig(tmp_path, FROZEN_PAPER + FROZEN_PAPER.replace("accounts.paper", "accounts.other")) as rig:
        scout = await rig.add_agent(account="paper")

        async def trade_and_read_record():
            await rig.approve(await scout.place(100, "0.63"))
            await rig.tick()
            ticket = await rig.operator.ticket((await scout.place(1, "0.50")).pending_id)
            return read(ticket.record.sentence, ticket.now_ns)

        await trade_and_read_record()
        await rig.act(ResetPaper(account="paper"))
        assert (await trade_and_read_record()).endswith("realised today $0.00 · fees $0.63")

        await rig.act(SetAgent(name="scout", changes={}, accounts=["other"]))
        await rig.desk.store.write(lambda tx: setattr(tx.get(AccountRow, "paper"), "mode", "live"))
        assert (await trade_and_read_record()).endswith("realised today $0.00 · fees $0.63")


async def test_an_operators_own_ticket_gives_the_price_once(rig):
    ticket = await rig.operator.draft(OrderDraft(market=EVENT, action="buy", count=10))

    facts = {each.label: read(each.sentence, ticket.now_ns) for each in ticket.legs[0].facts}
    assert facts["Price"] == "$0.62 now · quote 0 s old"
