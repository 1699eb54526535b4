"""Change an agent's policy, an account's limits or the desk's. Only loosening needs the operator's key."""

from collections.abc import Callable
from decimal import Decimal

from pydantic import JsonValue, ValidationError

from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.execution.dispatch import void_approved
from signoff_server.desk.risk.limit_usage import account_limits, desk_limits
from signoff_server.store.principals import signers
from signoff_server.store.records import AccountRow, ServerRow
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Outcome, SetLimits
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, explain_invalid
from signoff_shared.money import quantity, usd
from signoff_shared.policy import Scope, Settings, changed, loosens

TIGHTENED = "A limit was tightened between its approval and its sending."


def checked_change(who: Operator, before: Settings, changes: dict[str, JsonValue]) -> Settings:
    try:
        after = changed(before, changes)
    except ValidationError as error:
        raise Refusal(Code.INVALID_ARGUMENT, explain_invalid(error.errors(), type(before))) from None
    if loosens(before, after):
        who.must_have_signed("That allows something that was not allowed, so it needs the operator's key.")
    return after


def describe_change(before: Settings, after: Settings) -> str:
    return ", ".join(
        f"{name} {_show(name, old)} → {_show(name, getattr(after, name))}"
        for name, old in before
        if old != getattr(after, name)
    )


async def set_limits(desk: Desk, who: Operator, action: SetLimits) -> Outcome:
    account = desk.account(action.account) if action.account else None
    whose = f"account {account.name}" if account else "the desk"

    def apply(tx: Tx, row: AccountRow | ServerRow, before: Settings) -> str:
        after = checked_change(who, before, action.changes)
        if after == before:
            return f"The limits of {whose} are already so."
        row.limits = after.model_dump(mode="json")
        summary = f"Limits of {whose}: {describe_change(before, after)}."
        data = {"limits": row.limits, **who.proof}
        tx.record(
            "limits.changed",
            who.actor,
            with_reason(summary, action.reason),
            account=action.account,
            data=data,
        )
        if loosens(after, before):
            void_approved(tx, TIGHTENED, Scope(account=action.account))
        return summary

    def write(tx: Tx) -> str:
        if account:
            tx.after_commit(account.reconcile_wakeup.set)  # a new loss cap may be spent already
            return apply(tx, tx.get(AccountRow, account.name), account_limits(tx, account.name))
        message = apply(tx, tx.get(ServerRow, desk.server_id), desk_limits(desk, tx))
        if desk_limits(desk, tx).two_operators_above_usd is not None and len(signers(tx)) < 2:
            message += " There is only one operator with a key: add another with `signoff operator add`."
        return message

    return Outcome(message=await desk.write_for(who, write))


def with_reason(summary: str, reason: str) -> str:
    return f"{summary} Reason: {reason}" if reason else summary


def _show(name: str, value: object) -> str:
    if isinstance(value, Decimal):
        show: Callable[[Decimal], str] = usd if name.endswith("_usd") else quantity
        return show(value)
    return f"[{','.join(map(str, value))}]" if isinstance(value, tuple) else str(value).lower()
