"""Operators' credentials. The server keeps only the hash of a token, and public keys."""

from signoff_server.core.lifecycle import RESERVING
from signoff_server.desk.admin.keys import follow_operators
from signoff_server.desk.admin.limits import with_reason
from signoff_server.desk.admin.phones import revoke_phones_of, take_back_approval
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Operator, operator_view
from signoff_server.desk.risk.stops import fail_stop
from signoff_server.store.principals import all_operators, signers
from signoff_server.store.records import OperatorRow
from signoff_server.store.requests import requests_in
from signoff_server.store.stops import standing_stops
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import AddOperator, Outcome, Recover, RevokeOperator
from signoff_shared.api.views import OperatorView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.journal import EventKind, sha256
from signoff_shared.sealing import wrap_token
from signoff_shared.text import counted


def operator_token(secret: str) -> str:
    return f"signoff_operator_{secret}"


async def list_operators(desk: Desk) -> list[OperatorView]:
    rows = await desk.store.read(all_operators)
    return [operator_view(row) for row in rows]


async def add_operator(desk: Desk, who: Operator, action: AddOperator) -> Outcome:
    token = operator_token(desk.new_secret())
    if action.public_key is None and action.recovery_key is not None:
        raise Refusal(Code.INVALID_ARGUMENT, "A watch-only operator has no key to recover.")

    def write(tx: Tx) -> str:
        if taken := next((row for row in all_operators(tx) if row.name.lower() == action.name.lower()), None):
            raise Refusal(Code.ALREADY_EXISTS, f"The name {taken.name} belongs to an operator, or once did.")
        _check_key_is_new(tx, action.public_key)
        tx.add(
            OperatorRow(
                name=action.name,
                token_hash=sha256(token),
                public_key=action.public_key,
                recovery_key=action.recovery_key,
                created_at_ns=tx.now_ns,
            )
        )
        summary = f"Added operator {action.name}{'' if action.public_key else ', watch-only'}."
        return _record(desk, tx, who, "operator.added", summary, action.reason)

    return Outcome(message=await desk.write_for(who, write), token=token)


async def revoke_operator(desk: Desk, who: Operator, action: RevokeOperator) -> Outcome:
    def write(tx: Tx) -> str:
        operator = tx.find(OperatorRow, action.name)
        if operator is None or operator.revoked:
            cause = f"There is no operator named {action.name}."
            raise Refusal(Code.NOT_FOUND, cause, hint="`signoff operator list` shows them.")
        operator.revoked = True
        if not signers(tx):
            cause = f"{operator.name} is the last operator with a key."
            raise Refusal(Code.INVALID_ARGUMENT, cause, hint="Add another operator first.")
        _take_back_approvals(tx, operator.name)
        summary = f"Revoked operator {operator.name}.{_revoke_phones(desk, tx, operator.name)}"
        return _record(desk, tx, who, "operator.revoked", summary, action.reason)

    message = await desk.write_for(who, write)
    await follow_operators(desk, {})
    return Outcome(message=message)


async def recover(desk: Desk, who: Operator, action: Recover, used_key: str) -> Outcome:
    """`used_key` is the recovery key that signed, which is good once.

    A recovery has no token to greet with, and another program may replay it. So only the new key can read
    the new token.
    """
    token = operator_token(desk.new_secret())

    def write(tx: Tx) -> str:
        operator = tx.get(OperatorRow, who.name)
        if operator.revoked or operator.recovery_key != used_key:
            raise Refusal(Code.SIGNATURE_INVALID)
        _check_key_is_new(tx, action.public_key)
        operator.token_hash = sha256(token)
        operator.public_key, operator.recovery_key = action.public_key, action.recovery_key
        _take_back_approvals(tx, who.name)
        summary = f"Operator {who.name} has a new key, token and recovery code. The old ones no longer work."
        summary += _revoke_phones(desk, tx, who.name)
        return _record(desk, tx, who, "operator.recovered", summary, action.reason)

    return Outcome(message=await desk.store.write(write), token=wrap_token(token, action.public_key))


def _take_back_approvals(tx: Tx, name: str) -> None:
    """The key may have been in other hands, so nothing more is sent on its word."""
    for stored in requests_in(tx, *RESERVING):
        if name in stored.request.approvals:
            why = f"The key with which {name} approved it was revoked or replaced."
            take_back_approval(tx, stored, name, why)
    for stop in standing_stops(tx):
        if stop.by == f"operator:{name}" and stop.state == "armed":
            fail_stop(tx, stop, stop.count, f"The key with which {name} signed it was revoked or replaced.")


def _revoke_phones(desk: Desk, tx: Tx, name: str) -> str:
    count = revoke_phones_of(desk, tx, name)
    return f" That also revokes {counted(count, 'phone')}." if count else ""


def _check_key_is_new(tx: Tx, public_key: str | None) -> None:
    if public_key and (
        holder := next((row for row in all_operators(tx) if row.public_key == public_key), None)
    ):
        cause = f"That key is {holder.name}'s, and two operators cannot share one."
        raise Refusal(Code.ALREADY_EXISTS, cause, hint="Make a new key.")


def _record(desk: Desk, tx: Tx, who: Operator, kind: EventKind, summary: str, reason: str) -> str:
    desk.principals.follow(tx)
    tx.record(kind, who.actor, with_reason(summary, reason), data=who.proof)
    return summary
