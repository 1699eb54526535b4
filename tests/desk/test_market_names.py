"""An approval signs what the ticket called each market, and that must be what the venue calls it."""

from dataclasses import replace
from unittest.mock import AsyncMock

import pytest

from signoff_server.entry import journal_entries
from signoff_shared.audit import verify
from signoff_shared.codes import Code
from signoff_shared.orders import State
from tests.server.test_audit import first, rechained, with_data
from tests.support.faults import edit_store
from tests.support.rig import EVENT, refused


@pytest.mark.parametrize("column", ["symbol", "title"])
async def test_a_name_changed_in_the_store_gets_no_approval(rig, column):
    agent = await rig.add_agent()
    request = await agent.place()
    edit_store(rig, f"UPDATE instruments SET {column} = 'A safe bet'")
    with refused(Code.REVIEW_AGAIN) as refusal:
        await rig.approve(request)
    assert EVENT in refusal.value.cause
    assert rig.received() == []
    assert (await rig.approve(request)).legs[0].instrument == request.legs[0].instrument

    edit_store(rig, f"UPDATE instruments SET {column} = 'A safe bet'")
    assert (await agent.place(1)).legs[0].instrument == request.legs[0].instrument


async def test_an_approval_that_names_no_market_is_refused(rig):
    approval = await rig.approval(await (await rig.add_agent()).place())
    with refused(Code.REVIEW_AGAIN):
        await rig.act(approval.model_copy(update={"markets": None}))


async def test_a_market_that_the_venue_renames_is_read_again_and_the_audit_follows(rig, monkeypatch):
    request = await (await rig.add_agent()).place()
    renamed = replace(await rig.venue.market(EVENT), title="Will it be cut?")
    monkeypatch.setattr(rig.venue, "market", AsyncMock(return_value=renamed))
    with refused(Code.REVIEW_AGAIN):
        await rig.approve(request)
    approved = await rig.approve(request)
    assert (approved.state, approved.legs[0].instrument.title) == (State.ACCEPTED, "Will it be cut?")

    journal = list(journal_entries(rig.home))
    assert verify(journal).problem is None
    at = first(journal, "request.renamed")  # it follows the head that was signed, so only the names tell
    journal[at] = with_data(journal[at], markets=[{"symbol": EVENT, "title": "Another"}])
    assert "another name for its market" in verify(rechained(journal)).problem
