"""What the audit makes of passkeys. Each journal here is a true one, with an entry added by hand."""

import asyncio
import secrets
from types import SimpleNamespace

import pytest

from signoff_server.entry import journal_entries
from signoff_shared.api import actions
from signoff_shared.api.drafts import OrderDraft
from signoff_shared.audit import verify
from signoff_shared.passkeys import challenge_of
from tests.server.test_audit import first, rechained, with_data
from tests.support.phone import PRESENT, Phone, text_of, with_phone
from tests.support.rig import EVENT, Rig, yes_to


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    """It ends with a request that needs two operators, and has the yes of ana's phone."""

    async def record():
        async with Rig(tmp_path_factory.mktemp("audit"), with_phone()) as rig:
            anas, bos = await Phone(rig).pair(), await Phone(rig).pair(await rig.add_operator("bo"))
            await rig.set_limits(None, two_operators_above_usd=1)
            approval = await rig.approval(await (await rig.add_agent()).place())
            opening = yes_to(await rig.operator.draft(OrderDraft(market=EVENT, action="buy", count=1)))
            await anas.act_signed(approval)
            journal, server_id = list(journal_entries(rig.home)), rig.desk.server_id
            return SimpleNamespace(**locals())

    return asyncio.run(record())


def signed_on(day, phone, operator, action, **flaws):
    statement = actions.Statement(
        server_id=day.server_id,
        operator=operator,
        nonce=secrets.token_hex(16),
        issued_at_ns=0,
        head=day.journal[0].head,
        action=action,
    ).model_dump_json()
    answer = phone.answer(text_of(challenge_of(statement)), **flaws)
    return {"statement": statement, "signature": answer["signature"], "passkey": answer["assertion"]}


def entry(day, kind, operator, **data):
    half = day.journal[first(day.journal, "request.endorsed")]
    fields = {"kind": kind, "actor": f"operator:{operator}", "data": {"counts": half.data["counts"], **data}}
    return half.model_copy(update=fields)


def second_yes(day, phone=None, **flaws):
    signed = signed_on(day, phone or day.bos, "bo", day.approval, **flaws)
    return entry(day, "request.approved", "bo", signed=signed, notional_usd="6.3")


def revocation(day, phone):
    return entry(day, "phone.revoked", "ana", credential_id=phone.answer("A")["assertion"]["credential_id"])


def problem(day, *added):
    return verify(rechained([*day.journal, *added])).problem


def test_two_operators_phones_approve(day):
    assert problem(day, second_yes(day)) is None


@pytest.mark.parametrize("flaws", [{"flags": PRESENT}, {"origin": "https://example.com"}, {"type": "other"}])
def test_a_passkey_must_have_verified_its_user_at_its_own_origin(day, flaws):
    assert "not that of a phone that bo had paired" in problem(day, second_yes(day, **flaws))


def test_a_phone_signs_only_for_its_own_operator_and_until_it_is_revoked(day):
    assert "not that of a phone that bo had paired" in problem(day, second_yes(day, day.anas))
    assert "not that of a phone" in problem(day, revocation(day, day.bos), second_yes(day))
    assert problem(day, revocation(day, day.anas), second_yes(day)) == "It needed two operators."


def test_an_edited_statement_or_a_second_use_is_found(day):
    yes = second_yes(day)
    edited = yes.data["signed"] | {"statement": yes.data["signed"]["statement"].replace('["10"]', '["9"]')}
    assert "not that of a phone" in problem(day, with_data(yes, signed=edited, counts=["9"]))
    assert problem(day, yes, yes) == "Its signature was used before."


def test_what_a_phone_may_not_do_fails_though_its_signature_is_good(day):
    for kind, action in [("resume", actions.Resume()), ("request.approved", day.opening)]:
        added = entry(day, kind, "ana", signed=signed_on(day, day.anas, "ana", action))
        assert problem(day, added) == "A phone signed it, and a phone may not do that."
    assert "needs a signature" in problem(day, entry(day, "phone.paired", "ana"))
