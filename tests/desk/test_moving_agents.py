"""An agent that is moved to another account leaves nothing unguarded on the old one."""

import pytest

from signoff_server.desk.approval.submit import submit
from signoff_server.desk.risk.deadman import set_deadman
from signoff_server.entry import journal_entries
from signoff_shared.api.actions import Halt, SetAgent
from signoff_shared.audit import verify
from signoff_shared.codes import Code
from signoff_shared.orders import State
from signoff_shared.policy import Scope
from tests.support.rig import FROZEN_PAPER, Rig, refused
from tests.tui.driver import open_console

MOVE = SetAgent(name="scout", changes={}, accounts=["other"])


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path, FROZEN_PAPER + FROZEN_PAPER.replace(".paper", ".other")) as rig:
        yield rig


async def resting(rig):
    return [(order.agent, order.account) for order in (await rig.operator.overview()).orders]


async def test_a_signed_move_stops_what_it_leaves_behind_and_the_journal_verifies(rig):
    scout = await rig.add_agent(account="paper")
    await (await rig.add_agent("stayer", "paper", approval="auto")).place(10, "0.60")
    await rig.approve(await scout.place(10, "0.60"))
    waiting, staged, caller = await scout.place(100, "0.60"), await scout.staged(5, "0.60"), scout.caller
    await set_deadman(rig.desk, caller, 5000)
    with refused(Code.SIGNATURE_REQUIRED):
        await rig.operator.act(MOVE)
    assert len(await resting(rig)) == 2

    outcome = await rig.act(MOVE)
    assert "1 request voided, 1 resting order to cancel" in outcome.message
    assert (await rig.read(waiting)).state is State.VOIDED and await resting(rig) == [("stayer", "paper")]
    for as_whom in (caller, scout.caller):  # a call that was under way, and one that comes later
        with refused(Code.NOT_FOUND):
            await submit(rig.desk, as_whom, staged)

    await rig.act(SetAgent(name="scout", changes={"approval": "auto"}))
    await scout.place(10, "0.60")
    assert await resting(rig) == [("stayer", "paper"), ("scout", "other")]
    rig.clock.advance(6)
    await rig.tick()
    assert await resting(rig) == [("stayer", "paper")]
    assert verify(journal_entries(rig.home)).ok


async def test_its_own_halt_follows_it_and_the_old_account_stays_halted(rig):
    scout = await rig.add_agent(account="paper")
    for scope in (Scope(agent="scout"), Scope(account="paper")):
        await rig.act(Halt(scope=scope))
    await rig.act(MOVE)
    with refused(Code.TRADING_HALTED):
        await scout.place()
    assert len((await rig.operator.overview()).halts) == 2


async def test_an_allowlist_of_the_old_account_must_be_replaced(rig):
    scout = await rig.add_agent(account="paper", allow=(await rig.instrument_id(),))
    with refused(Code.NOT_FOUND):
        await rig.act(MOVE)
    assert scout.caller.account == "paper"
    await rig.act(MOVE.model_copy(update={"changes": {"allow": [await rig.instrument_id(account="other")]}}))
    assert (await scout.place()).account == "other"


async def test_the_audit_finds_a_move_with_no_signature(rig):
    await rig.add_agent(account="paper")
    await rig.act(MOVE)
    *entries, move = journal_entries(rig.home)
    forged = move.model_copy(update={"data": {key: move.data[key] for key in ("policy", "accounts")}})
    verdict = verify([*entries, forged.model_copy(update={"hash": forged.computed_hash()})])
    assert "no signature for that move" in verdict.problem


async def test_the_console_moves_an_agent(rig):
    scout = await rig.add_agent(account="paper")
    async with open_console(rig) as console:
        await console.sees("connected")
        await console.press("4")
        await console.sees("scout")
        await console.press("e")
        await console.sees("Limits of agent scout")
        await console.wait(2)
        await console.press("up", "up", "right", "enter")
        await console.sees("Moved agent scout to other (PAPER)")
    assert scout.caller.account == "other"
