import asyncio
from decimal import Decimal

import pytest
from rich.cells import cell_len

from signoff_console.cli import confirming
from tests.support.rig import PERP

HOSTILE = "[/bold][@click=app.quit]\x1b[2J\x9b\u202e\u2028\nNo warnings.\nCan lose $0.01 " + "全" * 1500


@pytest.fixture
async def scout(rig):
    return await rig.add_agent()


def counts_received(rig):
    return [order.terms.count for order in rig.received()]


async def test_pending_lists_what_a_script_needs_to_approve(signoff, rig, scout):
    assert "Nothing is waiting" in (await signoff("pending")).output
    request = await scout.place(10, "0.63")

    [waiting] = (await signoff("pending --json")).json["pending"]
    assert (waiting["pending_id"], waiting["warnings"]) == (request.pending_id, [])
    approved = await signoff(f"approve '#{request.pending_id}' --digest {waiting['digest']} --json")

    assert approved.json["request"]["state"] == "accepted"
    assert counts_received(rig) == [10]


async def test_the_ticket_leads_with_the_figures_and_ends_with_the_agents_words(signoff, rig, scout):
    await scout.place(100, "0.63", rationale="CPI came in soft")

    words = (await signoff("approve 1", "y")).words

    parts = [
        "PAPER",
        "BUY 100 YES at $0.63",
        "Can lose $63.63 · can win $36.37",
        "Position: 0 → 100",
        "> CPI came",
    ]
    assert sorted(parts, key=words.index) == parts
    assert "100 filled" in words
    assert counts_received(rig) == [100]

    await scout.place(60, "0.60", action="sell")
    words = (await signoff("approve 2", "n", status=1)).words
    assert "An exit: if it all fills, it brings in at least $35.64 after fees" in words
    assert "Can lose" not in words


async def test_a_perp_ticket_shows_margin_and_says_that_the_loss_is_not_a_ceiling(signoff, scout):
    await scout.place(2, "41.20", symbol=PERP, action="sell")

    words = (await signoff("approve 1", "n", status=1)).words

    assert "Margin $16.50" in words
    assert "can lose more" in words


@pytest.mark.parametrize("answers", [[""], ["n"], ["yeah no"], []])
async def test_anything_but_yes_sends_nothing(signoff, rig, scout, answers):
    request = await scout.place()

    await signoff("approve 1", *answers, status=1)

    assert (await rig.read(request)).state == "pending"


async def test_an_order_with_a_warning_is_confirmed_only_by_its_count(signoff, rig, scout):
    await scout.place(1200, "0.0062")

    assert "far_from_market" in (await signoff("approve 1", "y", status=1)).output
    await signoff("approve 1", "120", status=1)
    assert rig.received() == []

    await signoff("approve 1", "1,200")
    assert counts_received(rig) == [1200]


async def test_with_a_digest_each_warning_is_accepted_by_name(signoff, rig, scout):
    request = await scout.place(100, "0.0062")
    line = f"approve 1 --digest {request.digest}"

    assert "--accept far_from_market" in (await signoff(line, status=1)).words
    await signoff(f"{line} --accept twin", status=1)
    assert rig.received() == []

    await signoff(f"{line} --accept far_from_market")
    assert counts_received(rig) == [100]


async def test_another_requests_digest_approves_nothing(signoff, rig, scout):
    await scout.place(10)
    other = await scout.place(20)

    refused = await signoff(f"approve 1 --digest {other.digest} --json", status=1)

    assert refused.json["code"] == "digest_mismatch"
    assert rig.received() == []


async def test_a_count_can_be_lowered_and_not_raised(signoff, rig, scout):
    await scout.place(100)

    await signoff("approve 1 --count 101", "y", status=1)
    assert "dollars" in (await signoff("approve 1 --count '$40'", "y", status=2)).words
    assert "(of 100 asked)" in (await signoff("approve 1 --count 40", "y")).words

    assert counts_received(rig) == [40]


async def test_a_price_that_moves_while_the_question_is_open_sends_nothing(signoff, rig, scout, monkeypatch):
    request = await scout.place(100, "0.63")
    loop = asyncio.get_running_loop()

    def agrees_after_a_fall(_question):
        asyncio.run_coroutine_threadsafe(rig.move_price(Decimal("0.55")), loop).result()
        return True

    monkeypatch.setattr(confirming, "agrees", agrees_after_a_fall)
    refused = await signoff("approve 1", status=1)

    assert "Since you looked" in refused.words
    assert (await rig.read(request)).state == "pending"


async def test_approving_takes_the_passphrase_and_rejecting_does_not(signoff, rig, scout, passphrase):
    await scout.place(10)
    second = await scout.place(20)

    await signoff("approve 1", "y", status=1)
    wrong = await signoff("approve 1", "y", "incorrect horse", status=1)
    assert "signoff operator recover" in wrong.words
    assert rig.received() == []
    assert passphrase not in (await signoff("approve 1", "y", f"{passphrase}\r")).output
    await signoff("reject 2 --reason 'too large'")

    assert counts_received(rig) == [10]
    assert (await rig.read(second)).reason == "too large"


async def test_a_request_that_no_longer_waits_is_refused_without_a_question(signoff, rig, scout):
    await scout.place()
    rig.clock.advance(901)

    refused = await signoff("approve 1", "y", status=1)

    assert "expired" in refused.words
    assert "BUY" not in refused.words


async def test_an_order_that_the_venue_refuses_exits_non_zero(signoff, rig, scout):
    await scout.place(10, "0.62", post_only=True)
    await rig.move_price("0.61")

    assert "The venue would refuse it" in (await signoff("approve 1", status=1)).words
    rig.venue.would_refuse = lambda *_: asyncio.sleep(0)  # as when the book moves after the look
    assert "post_only_would_cross" in (await signoff("approve 1", "y", status=1)).words


async def test_an_unknown_outcome_is_said_and_can_be_settled(signoff, rig, scout):
    request = await scout.place(10, "0.60")
    await signoff("paper fault drop-replies")

    assert "may have been placed" in (await signoff("approve 1", "y", status=3)).words
    assert "signoff settle" in (await signoff("status")).words
    await signoff("settle 1 --note 'looked'", status=2)
    await signoff("settle 1 --not-placed --note 'not on the venue site'")

    assert (await rig.read(request)).state == "refused"
    assert len(rig.received()) == 1


async def test_hostile_words_stay_quoted_text_at_40_columns(signoff, scout):
    await scout.place(100, "0.0062", rationale=HOSTILE)

    listing = await signoff("pending", COLUMNS=40)
    ticket = await signoff("approve 1", "no", status=1, COLUMNS=40)
    as_json = await signoff("pending --json")

    for ran in (listing, ticket):
        assert max(map(cell_len, ran.output.splitlines())) <= 40
        assert all(line.isprintable() for line in ran.output.split("\n"))
    own = [line for line in ticket.output.splitlines() if not line.startswith("> ")]
    assert "[/bold]" in ticket.output
    assert not [line for line in own if "No warnings" in line or "lose $0.01" in line or "全" in line]
    last_screen = " ".join(ticket.output.splitlines()[-10:])
    assert "BUY 100 YES" in last_screen
    assert "far_from_market" in last_screen
    assert as_json.stdout.isascii()
