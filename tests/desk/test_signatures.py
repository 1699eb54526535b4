"""The token watches and stops. Only the key says yes, and each yes is good once, here, for one request."""

import asyncio
import secrets

import httpx
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_server.entry import verify_store
from signoff_shared.api import actions
from signoff_shared.api.actions import Statement
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.journal import Head
from signoff_shared.policy import AgentPolicy, changed, loosens
from signoff_shared.sealing import unwrap_token
from signoff_shared.signing import new_recovery_code, public_hex, recovery_key, sign
from tests.support.faults import edit_store
from tests.support.rig import refused


def signed(rig, action, key=None, **changes):
    fields = {
        "server_id": rig.desk.server_id,
        "operator": "ana",
        "nonce": secrets.token_hex(16),
        "issued_at_ns": rig.clock(),
        "head": rig.desk.events.head,
    }
    return sign(Statement(action=action, **fields | changes), key or rig.key).model_dump()


async def post(rig, body, token=None):
    """The refusal's code, if it is one."""
    async with httpx.AsyncClient(verify=False, trust_env=False) as http:
        headers = {"Authorization": f"Bearer {token or rig.identity.token}"}
        return (
            (await http.post(f"{rig.url}/api/v1/signed-actions", json=body, headers=headers))
            .json()
            .get("code")
        )


async def test_the_token_alone_cannot_say_yes_to_anything(rig):
    approval = await rig.approval(await (await rig.add_agent()).place())
    for action in (
        approval,
        actions.AddAgent(name="mine"),
        actions.RotateAgent(name="scout"),
        actions.SetAgent(name="scout", changes={"approval": "auto"}),
        actions.SetAgent(name="scout", changes={"max_order_usd": 1, "max_daily_usd": 1001}),
        actions.AddOperator(name="me", public_key=None, recovery_key=None),
        actions.RevokeOperator(name="ana"),
        actions.ResetPaper(),
    ):
        with refused(Code.SIGNATURE_REQUIRED):
            await rig.operator.act(action)
    assert rig.received() == []


@pytest.mark.parametrize(
    ("name", "looser", "tighter"),
    [
        ("approval", "auto", "require_human"),
        ("max_order_usd", 101, 100),
        ("allow", None, [1, 2]),
        ("allow", [1, 2], [1]),
        ("allow", None, ["KXFED*"]),
        ("allow", ["KX*"], ["kxfed*", "KXBTC-*-T9*"]),
        ("allow", ["KXFED*", 1], [1]),
        ("max_daily_loss_usd", None, 50),
        ("max_exposure_usd", 51, 50),
        ("read_only", False, True),
        ("require_deadman", False, True),
        ("auto_exits", True, False),
    ],
)
def test_which_way_a_change_goes(name, looser, tighter):
    loose, tight = (changed(AgentPolicy(), {name: value}) for value in (looser, tighter))
    assert (loosens(tight, loose), loosens(loose, tight)) == (True, False)


async def test_a_yes_cannot_be_moved_to_another_request_server_operator_or_time(rig):
    agent = await rig.add_agent()
    first, _ = await agent.place(), await agent.place()
    approval, bo = await rig.approval(first), await rig.add_operator("bo")
    moved = signed(rig, approval)
    moved["statement"] = moved["statement"].replace('"pending_id":1', '"pending_id":2')

    codes = [
        await post(rig, moved),
        await post(rig, signed(rig, approval, server_id="0" * 32)),
        await post(rig, signed(rig, approval, Ed25519PrivateKey.generate())),
        await post(rig, signed(rig, approval, bo.key.unseal()), bo.token),
        await post(rig, signed(rig, approval, issued_at_ns=rig.clock() - 121 * SECOND_NS)),
    ]

    assert (codes, rig.received()) == (["signature_invalid"] * 5, [])
    assert await post(rig, signed(rig, approval)) is None


async def test_a_resume_cannot_be_replayed_even_after_a_restart_or_a_refusal(rig):
    too_early = signed(rig, actions.Resume())
    assert await post(rig, too_early) == "not_found"
    await rig.operator.act(actions.Halt())
    resume = signed(rig, actions.Resume())
    assert sorted(map(str, await asyncio.gather(post(rig, resume), post(rig, resume)))) == [
        "None",
        "signature_invalid",
    ]
    await rig.operator.act(actions.Halt())
    await rig.restart()

    assert [await post(rig, each) for each in (resume, too_early)] == ["signature_invalid"] * 2
    assert (await rig.operator.overview()).state == "halted"


async def test_a_client_that_saw_another_journal_cannot_sign(rig):
    for head in (Head(seq=1, hash="f" * 64), Head(seq=999, hash="f" * 64), None):
        assert await post(rig, signed(rig, actions.AddAgent(name="a"), head=head)) == "journal_mismatch"


async def test_a_row_edited_to_approved_sends_nothing(rig):
    agent = await rig.add_agent()
    for restarts in (False, True):
        request = await agent.place()
        edit_store(
            rig,
            "UPDATE legs SET state = 'approved', approved_count = count WHERE state = 'pending'",
            f"UPDATE requests SET state = 'approved', decided_by = 'operator:ana', "
            f"decided_at_ns = {rig.clock()} WHERE state = 'pending'",
        )
        await (rig.restart() if restarts else rig.tick())
        rig.clock.advance(30)
        await rig.tick()
        assert ((await rig.read(request)).state, rig.received()) == ("voided", [])


async def test_recovery_replaces_key_token_and_code_and_the_history_still_verifies(rig):
    agent = await rig.add_agent()
    await rig.approve(await agent.place())
    key, code = Ed25519PrivateKey.generate(), new_recovery_code()
    action = actions.Recover(public_key=public_hex(key), recovery_key=public_hex(recovery_key(code)))
    with refused(Code.SIGNATURE_INVALID):
        await rig.client(None).recover("ana", action, rig.key)

    outcome = await rig.client(None).recover("ana", action, recovery_key(rig.recovery_code.lower()))

    with refused(Code.CREDENTIAL_INVALID):
        await rig.operator.overview()
    with refused(Code.SIGNATURE_INVALID):
        await rig.client(None).recover("ana", action, recovery_key(rig.recovery_code))
    with refused(Code.CREDENTIAL_INVALID):  # which is all that a program that replayed the recovery has
        await rig.client(outcome.token).overview()
    rig.operator = rig.client(unwrap_token(outcome.token, key))
    with refused(Code.SIGNATURE_INVALID):
        await rig.act(actions.AddAgent(name="late"))
    rig.key = key
    await rig.approve(await agent.place(11))
    verdict = verify_store(rig.home, None)
    assert (verdict.problem, verdict.orders_sent) == (None, 2)
