import asyncio
from decimal import Decimal

import pytest

from signoff_server.entry import journal_entries, verify_store
from signoff_shared.api import actions
from signoff_shared.api.drafts import CloseDraft, FlattenDraft, ProtectDraft
from signoff_shared.audit import verify
from signoff_shared.journal import GENESIS_HASH
from signoff_shared.proposal import Proposal
from tests.support.exits import holder
from tests.support.faults import edit_store
from tests.support.rig import EVENT, Rig, eventually


async def a_working_day(rig):
    """The first request is approved by hand and the second by rule. The last entry is signed."""
    slow, fast = await rig.add_agent("slow"), await rig.add_agent("fast", approval="auto")
    await rig.approve(await slow.place(20), Decimal(10))
    await fast.place(10, "0.50")
    await rig.operator.act(actions.Reject(pending_id=(await slow.place(3)).pending_id))
    await rig.operator.act(actions.SetAgent(name="slow", changes={"max_order_usd": 50}))
    await rig.set_fault("drop_replies")
    await rig.act(actions.Settle(pending_id=(await fast.place(4)).pending_id, placed=False, reason="Gone"))
    await rig.set_fault("none")
    await rig.operator.act(actions.Halt())
    await rig.act(actions.Resume())


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    async def record():
        async with Rig(tmp_path_factory.mktemp("audit")) as rig:
            await a_working_day(rig)
            return list(journal_entries(rig.home))

    return asyncio.run(record())


def rechained(entries):
    """As somebody who knows the format, and has no key, would leave it."""
    forged, previous_hash = [], GENESIS_HASH
    for seq, entry in enumerate(entries, 1):
        entry = entry.model_copy(update={"seq": seq, "previous_hash": previous_hash})
        forged.append(entry.model_copy(update={"hash": (previous_hash := entry.computed_hash())}))
    return forged


def first(journal, kind, **fields):
    return next(
        index
        for index, entry in enumerate(journal)
        if entry.kind == kind and all(getattr(entry, name) == value for name, value in fields.items())
    )


def with_data(entry, **changes):
    return entry.model_copy(update={"data": entry.data | changes})


def test_an_untouched_journal_verifies(journal):
    verdict = verify(journal, journal[-1].head)
    assert (verdict.problem, verdict.head, verdict.orders_sent) == (None, journal[-1].head, 3)
    assert verdict.signatures == sum("signed" in entry.data for entry in journal) == 7


def test_editing_any_field_of_any_entry_names_that_entry(journal):
    edits = {"at_ns": 1, "kind": "x", "actor": "x", "summary": "x", "request_id": 99, "agent": "x"}
    edits |= {"account": "x", "data": {"x": 1}, "previous_hash": "x", "hash": "x", "seq": 0}
    for index, entry in enumerate(journal):
        for name, value in edits.items():
            edited = [*journal[:index], entry.model_copy(update={name: value}), *journal[index + 1 :]]
            assert verify(edited).bad_seq == entry.seq, name


def test_removing_or_reordering_any_entry_names_its_place(journal):
    for index, entry in enumerate(journal):
        assert verify(journal[:index] + journal[index + 1 :], journal[-1].head).bad_seq == entry.seq
        if index:
            swapped = [*journal[: index - 1], entry, journal[index - 1], *journal[index + 1 :]]
            assert verify(swapped).bad_seq == entry.seq - 1


def test_only_an_expected_head_shows_that_the_end_was_cut_off(journal):
    assert verify(journal[:-3]).ok
    assert "cut short" in verify(journal[:-3], journal[-1].head).problem


def test_a_later_signature_exposes_a_rewritten_chain(journal):
    edited = [entry.model_copy(update={"summary": "x"}) if entry.seq == 2 else entry for entry in journal]
    assert "an earlier entry was rewritten" in verify(rechained(edited)).problem


def test_a_rewritten_end_cannot_hide_an_order_without_its_decision(journal):
    approved, sending = first(journal, "request.approved"), first(journal, "request.sending")
    before, yes, send = journal[:approved], journal[approved], journal[sending]
    unsigned = yes.model_copy(update={"data": {k: v for k, v in yes.data.items() if k != "signed"}})
    forgeries = {
        "no decision approved": [send],
        "no operator's signature": [unsigned],
        "on this request and these terms": [with_data(yes, counts=["20"])],
        "No operator had set a rule": [unsigned.model_copy(update={"actor": "rule:auto"})],
        "other terms than were approved": [yes, with_data(send, terms=send.data["terms"] | {"count": "20"})],
        "a second time": [yes, send, send],
        "used before": [yes, yes],
    }
    for problem, ending in forgeries.items():
        verdict = verify(rechained(before + ending))
        assert (verdict.bad_seq, problem in verdict.problem) == (len(before + ending), True), verdict


def test_a_rewritten_end_cannot_loosen_or_resume(journal):
    index = first(journal, "agent.changed")
    looser = with_data(journal[index], policy=journal[index].data["policy"] | {"approval": "auto"})
    assert "loosens a limit" in verify(rechained([*journal[:index], looser])).problem
    unsigned = journal[-1].model_copy(update={"data": {}})
    assert "needs a signature" in verify(rechained([*journal[:-1], unsigned])).problem


async def test_the_store_shows_an_order_that_was_cut_from_its_journal(rig):
    await (await rig.add_agent(approval="auto")).place()
    await rig.stop()
    assert verify_store(rig.home, None).ok
    edit_store(rig, "DELETE FROM journal WHERE seq > 3")
    assert "Request 1 was sent" in verify_store(rig.home, None).problem


@pytest.fixture(scope="module")
def exits(tmp_path_factory):
    """Request 2 is a close, 3 a stop's order and 5 a flatten's. The last entry is a resume."""

    async def record():
        async with Rig(tmp_path_factory.mktemp("exits")) as rig:
            scout = await holder(rig)
            await rig.send(CloseDraft(market=EVENT, count=40))
            await rig.carry_out(ProtectDraft(market=EVENT, stop_price=Decimal("0.50")))
            await rig.move_price("0.49")
            await eventually(lambda: rig.journal("stop.ended"))
            await scout.place(10, "0.50")
            await rig.tick()
            await rig.carry_out(FlattenDraft())
            await rig.act(actions.Resume())
            return list(journal_entries(rig.home))

    return asyncio.run(record())


def steps(journal, request_id):
    kinds = ("submitted", "approved", "sending", "accepted")
    return [journal[first(journal, f"request.{kind}", request_id=request_id)] for kind in kinds]


def again(journal, request_id, *, proposal=None, **terms):
    """A request like that one, asked for and approved as it was, with those changes."""
    asked, yes, *_ = (each.model_copy(update={"request_id": 99}) for each in steps(journal, request_id))
    given = asked.data["proposal"]
    [leg] = given["legs"]
    forged = Proposal.model_validate(
        given | {"legs": [leg | {"terms": leg["terms"] | terms}]} | (proposal or {})
    )
    counts = [str(forged.legs[0].terms.count)]
    return [
        with_data(asked, proposal=forged.model_dump(mode="json"), digest=forged.digest),
        with_data(yes, counts=counts),
    ]


def assert_refused(journal, until, ending, problem):
    entries = rechained([entry for entry in journal if entry.seq < until.seq] + ending)
    verdict = verify(entries)
    assert problem in (verdict.problem or "") and verdict.bad_seq > until.seq - 1, verdict


def test_a_close_must_be_signed_as_sent_and_only_reduce(exits):
    assert verify(exits).ok
    asked, yes, send, _ = steps(exits, 2)
    more = with_data(send, terms=send.data["terms"] | {"count": "41"})
    cheaper = with_data(send, terms=send.data["terms"] | {"limit_price": "0.01"})
    by_rule = yes.model_copy(update={"actor": "rule:stop", "data": {"counts": ["40"], "signed_seq": 1}})
    for problem, ending in [
        ("no operator's signature", again(exits, 2, count="100")),
        ("no operator's signature", again(exits, 2, proposal={"owner": "other"})),
        ("is none", again(exits, 2, action="buy")),
        ("is none", again(exits, 2, tif="gtc")),
        ("other terms", [asked, yes, more]),
        ("other terms", [asked, yes, cheaper]),
        ("No stop or flatten", [asked, by_rule]),
    ]:
        assert_refused(exits, asked, ending, problem)


def test_a_stop_fires_once_and_within_what_was_signed(exits):
    asked, yes, send, placed = steps(exits, 3)
    never_sent = with_data(placed, code="never_sent").model_copy(update={"kind": "request.refused"})
    no_leg_voided = with_data(yes, legs=[]).model_copy(update={"kind": "request.voided"})
    twice = again(exits, 3)
    for problem, ending in [
        ("goes beyond", again(exits, 3, count="61")),
        ("goes beyond", again(exits, 3, limit_price="0.44")),
        ("goes beyond", again(exits, 3, side="no")),
        ("goes beyond", again(exits, 3, proposal={"owner": None})),
        ("goes beyond", again(exits, 3, proposal={"purpose": "take"})),
        ("No stop or flatten", again(exits, 3, proposal={"agent": "operator:bo"})),
        ("fired before", [asked, yes, *twice]),
        ("fired before", [asked, yes, send, placed, *twice]),
        ("fired before", [asked, yes, send, placed, never_sent, *twice]),
        ("fired before", [asked, yes, send, with_data(never_sent, code="venue_refused"), *twice]),
        ("fired before", [asked, yes, no_leg_voided, *twice]),
    ]:
        assert_refused(exits, asked, ending, problem)
    assert verify(rechained([*exits[: asked.seq - 1], asked, yes, send, never_sent, *twice])).ok
    assert_refused(exits, exits[-1], twice, "No stop or flatten")


def test_a_flatten_keeps_to_its_bounds_and_ends_with_its_halt(exits):
    asked, ended = steps(exits, 5)[0], exits[first(exits, "flatten.ended")]
    assert_refused(exits, asked, again(exits, 5, limit_price="0.01"), "goes beyond")
    assert_refused(
        exits, asked, again(exits, 5, limit_price="0.01", proposal={"owner": "scout"}), "another owner"
    )
    assert_refused(exits, ended, [ended, *again(exits, 5)], "No stop or flatten")
    assert verify(rechained([*exits[: asked.seq - 1], *again(exits, 5)])).ok
    assert_refused(exits, asked, [exits[-1], *again(exits, 5)], "No stop or flatten")
    started = exits[first(exits, "flatten.started")]
    unsigned = started.model_copy(update={"data": {"accounts": ["paper"]}})
    assert_refused(exits, started, [unsigned], "needs a signature")
