import asyncio
from decimal import Decimal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_server.entry import verify_store
from signoff_shared.api.actions import Halt, Recover, Reject, RevokeOperator
from signoff_shared.audit import verify
from signoff_shared.codes import Code
from signoff_shared.sealing import unwrap_token
from signoff_shared.signing import new_recovery_code, public_hex, recovery_key
from tests.support.faults import Hold, edit_store
from tests.support.rig import FROZEN_PAPER, Rig, refused


async def second_operator(rig, name="bo"):
    identity = await rig.add_operator(name)
    client = rig.client(identity.token)
    return lambda action: client.act(action, identity.key.unseal())


async def test_slicing_a_large_order_gains_only_the_rules_own_budget(rig):
    agent = await rig.add_agent(auto_under_usd=10, auto_daily_usd=20)
    assert (await agent.place(20, "0.50")).state == "pending"  # $10 is not under $10

    slices = []
    for count in range(12, 17):
        foretold = (await agent.stage(count, "0.50")).route.rule
        request = await agent.place(count, "0.50")
        slices.append((foretold, request.decided_by))
        if count == 13:
            await rig.restart()

    assert slices == [("auto_under", "rule:auto_under")] * 3 + [(None, None)] * 2
    assert {entry.actor for entry in await rig.journal("request.approved")} == {"rule:auto_under"}


async def test_only_auto_passes_an_order_with_an_advisory_warning(rig):
    ruled = await rig.add_agent("ruled", auto_under_usd=50, auto_daily_usd=500, auto_exits=True)
    await ruled.place(10)
    for price, action in (("0.80", "buy"), ("0.30", "sell")):
        assert "far_through_market" in (await ruled.stage(5, price, action=action)).route.why
        assert (await ruled.place(5, price, action=action)).state == "pending"
    assert (await ruled.place(5, "0.30")).state == "pending"
    assert (await (await rig.add_agent("free", approval="auto")).place(5, "0.30")).decided_by == "rule:auto"


async def test_the_exit_rule_passes_only_what_reduces_the_agents_own_position(rig):
    agent, other = await rig.add_agent(auto_exits=True), await rig.add_agent("other", auto_exits=True)
    await rig.approve(await agent.place(20))
    assert (await agent.place(5, "0.61", action="sell")).decided_by == "rule:auto_exits"
    assert (await other.place(6, "0.61", action="sell")).state == "pending"
    assert (await agent.place(7)).state == "pending"


async def test_a_large_order_needs_two_different_operators_even_from_an_auto_agent(rig):
    bo = await second_operator(rig)
    await rig.set_limits(None, two_operators_above_usd=20)
    agent = await rig.add_agent(approval="auto")
    assert (await agent.place(40, "0.50")).state == "accepted"
    request = await agent.place(41, "0.50")

    assert (await rig.approve(request)).approved_by == ["ana"]
    with refused(Code.SECOND_OPERATOR_REQUIRED):
        await rig.approve(request)
    await rig.restart()
    assert len(rig.received()) == 1

    approved = (await bo(await rig.approval(request))).request
    assert (approved.state, approved.approved_by) == ("accepted", ["ana", "bo"])


async def test_the_second_operator_cannot_send_more_than_the_first_said_yes_to(rig):
    bo = await second_operator(rig)
    await rig.set_limits(None, two_operators_above_usd=20)
    request = await (await rig.add_agent()).place(100, "0.50")
    await rig.approve(request, Decimal(60))
    assert (await rig.operator.ticket(request.pending_id)).legs[0].count == 60

    too_many = await bo(await rig.approval(request, Decimal(100)))
    assert too_many.request.state == "pending" and "ana said yes to only 60" in too_many.message
    await rig.approve(request, Decimal(70))

    assert [order.terms.count for order in rig.received()] == [70]


async def test_a_revoked_operators_yes_no_longer_counts_and_the_audit_notices_it_put_back(rig):
    bo = await second_operator(rig)
    await rig.set_limits(None, two_operators_above_usd=1)
    request = await (await rig.add_agent()).place()
    await bo(await rig.approval(request))
    await rig.act(RevokeOperator(name="bo"))
    assert ((await rig.approve(request)).approved_by, rig.received()) == (["ana"], [])

    edit_store(rig, """UPDATE requests SET approvals = '{"bo": ["10"]}'""")
    await rig.approve(request)
    assert verify_store(rig.home, None).problem == "It needed two operators."


async def test_an_order_that_is_approved_and_unsent_when_its_operator_is_revoked_is_voided(rig):
    bo, hold = await second_operator(rig), Hold(rig.venue, "prepare")
    approving = asyncio.create_task(bo(await rig.approval(await (await rig.add_agent()).place())))
    await hold.reached.wait()
    await rig.act(RevokeOperator(name="bo"))
    hold.release()
    assert ((await approving).request.state, rig.received()) == ("voided", [])
    assert verify_store(rig.home, None).ok


async def test_a_yes_given_with_a_key_that_was_since_replaced_no_longer_counts(rig):
    bo = await second_operator(rig)
    await rig.set_limits(None, two_operators_above_usd=1)
    request = await (await rig.add_agent()).place()
    await rig.approve(request)
    approval, key = await rig.approval(request), Ed25519PrivateKey.generate()
    action = Recover(public_key=public_hex(key), recovery_key=public_hex(recovery_key(new_recovery_code())))
    recovered = await rig.client(None).recover("ana", action, recovery_key(rig.recovery_code))
    rig.operator, rig.key = rig.client(unwrap_token(recovered.token, key)), key

    assert ((await bo(approval)).request.approved_by, rig.received()) == (["bo"], [])
    assert (await rig.approve(request)).state == "accepted"
    assert verify_store(rig.home, None).ok


async def test_a_watch_only_operator_reads_and_does_nothing_else(rig):
    watcher = rig.client((await rig.add_operator("wu", watch_only=True)).token)
    request = await (await rig.add_agent()).place()
    assert len((await watcher.overview()).waiting) == 1
    for action in (await rig.approval(request), Reject(pending_id=request.pending_id), Halt()):
        with refused(Code.READ_ONLY):
            await watcher.act(action, rig.key)


async def test_a_yes_that_is_under_way_when_its_operator_is_revoked_sends_nothing(rig):
    ben = await rig.add_operator("ben")
    approval = await rig.approval(await (await rig.add_agent()).place())
    rig.stop_task("reconcile paper")
    hold = Hold(rig.venue, "book")
    approving = asyncio.create_task(rig.client(ben.token).act(approval, ben.key.unseal()))
    await hold.reached.wait()

    await rig.act(RevokeOperator(name="ben"))
    hold.release()

    with refused(Code.SIGNATURE_INVALID):
        await approving
    assert (rig.received(), verify(await rig.journal()).problem) == ([], None)


async def test_the_audit_fails_a_rule_that_was_moved_to_another_account(tmp_path):
    async with Rig(tmp_path, FROZEN_PAPER + FROZEN_PAPER.replace(".paper]", ".other]")) as rig:
        agent = await rig.add_agent("scout", "paper", approval="auto")
        edit_store(rig, """UPDATE agents SET accounts = '["other"]'""")
        await rig.restart()
        await agent.place()
        assert verify(await rig.journal()).problem == "Its rule was set for another account."
