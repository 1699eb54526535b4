"""The one door for what operators do: who is asking, what they signed, and which use case that is."""

from typing import assert_never

from pydantic import ValidationError

from signoff_server.desk.admin import adjustments, agents, keys, operators, phones
from signoff_server.desk.admin.limits import set_limits
from signoff_server.desk.admin.paper_controls import rehearse
from signoff_server.desk.admin.shutdown import shut_down
from signoff_server.desk.approval import decide
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Operator, PairedPhone
from signoff_server.desk.execution import halt
from signoff_server.desk.execution.cancel import cancel_for_operator
from signoff_server.desk.exits.close import close, close_ticket
from signoff_server.desk.exits.flatten import flatten, halt_only
from signoff_server.desk.exits.flatten_plan import plan_flatten
from signoff_server.desk.exits.protect import plan_protection, protect, unprotect
from signoff_server.desk.queries.own_orders import order_ticket, repeat_ticket
from signoff_server.store.records import EntryRow, NonceRow, OperatorRow
from signoff_server.store.tx import Tx
from signoff_server.venues.remote.throttle import as_exit
from signoff_shared.api import actions, drafts
from signoff_shared.api.actions import AnyAction, Outcome, Signed, Statement
from signoff_shared.api.drafts import Plan, PlanDraft, TicketDraft
from signoff_shared.api.ticket import Ticket
from signoff_shared.api.views import OperatorView
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, explain_invalid
from signoff_shared.passkeys import is_signed_with, phone_may
from signoff_shared.signing import is_signed_by

STATEMENT_LIFE_NS = 120 * SECOND_NS


async def act(desk: Desk, operator: OperatorView, action: AnyAction) -> Outcome:
    """With the token alone."""
    _check_not_watch_only(operator)
    who = Operator(operator.name)
    if action.needs_key == "always":
        who.must_have_signed()
    return await _perform(desk, who, action)


async def act_signed(desk: Desk, operator: OperatorView, signed: Signed) -> Outcome:
    _check_not_watch_only(operator)
    statement = _read(signed)
    if statement.operator != operator.name or not is_signed_by(signed, operator.public_key or ""):
        raise Refusal(Code.SIGNATURE_INVALID, f"The action is not signed with the key of {operator.name}.")
    return await _perform_signed(desk, signed, statement)


async def act_on_phone(desk: Desk, phone: PairedPhone, action: AnyAction) -> Outcome:
    """With a phone's session alone, which can only stop things."""
    check_phone_may(action)
    who = Operator(phone.operator, phone=phone.name)
    if action.needs_key != "never":
        who.must_have_signed("That needs the passkey.")
    return await _perform(desk, who, action)


async def act_signed_on_phone(desk: Desk, phone: PairedPhone, signed: Signed) -> Outcome:
    statement = _read(signed)
    if statement.operator != phone.operator or not is_signed_with(signed, phone.passkey):
        cause = "That is not this phone's passkey on these terms, or it did not verify you. Nothing was sent."
        raise Refusal(Code.SIGNATURE_INVALID, cause)
    check_phone_may(statement.action)
    return await _perform_signed(desk, signed, statement, phone.name)


def check_phone_may(action: AnyAction) -> None:
    if not phone_may(action):
        cause = "A phone can only approve, reject, cancel, halt and close."
        raise Refusal(Code.SIGNATURE_REQUIRED, cause, hint="Do it at the desk.")


async def _perform_signed(
    desk: Desk, signed: Signed, statement: Statement, phone: str | None = None
) -> Outcome:
    try:
        await desk.store.write(lambda tx: _spend(desk, tx, statement))
    except Refusal as refusal:
        if refusal.code is Code.STORE_UNAVAILABLE and isinstance(statement.action, actions.Flatten):
            return await halt_only(desk, Operator(statement.operator), statement.action, refusal)
        raise
    seen_seq = await desk.store.read(lambda tx: _checked_head(tx, statement))
    return await _perform(desk, Operator(statement.operator, signed, seen_seq, phone), statement.action)


async def show_ticket(desk: Desk, operator: OperatorView, draft: TicketDraft) -> Ticket:
    who = Operator(operator.name)
    match draft:
        case drafts.OrderDraft():
            return await order_ticket(desk, who, draft)
        case drafts.RepeatDraft():
            return await repeat_ticket(desk, who, draft)
        case drafts.CloseDraft():
            with as_exit():
                return await close_ticket(desk, who, draft)


async def show_close_on_phone(desk: Desk, phone: PairedPhone, draft: drafts.CloseDraft) -> Ticket:
    with as_exit():
        return await close_ticket(desk, Operator(phone.operator), draft)


async def show_plan(desk: Desk, operator: OperatorView, draft: PlanDraft) -> Plan:
    who = Operator(operator.name)
    if isinstance(draft, drafts.FlattenDraft):
        with as_exit():
            return await plan_flatten(desk, who, draft)
    return await plan_protection(desk, who, draft)


async def recover(desk: Desk, signed: Signed) -> Outcome:
    """With no token: the recovery code is the whole proof."""
    statement = _read(signed)
    operator = await desk.store.read(lambda tx: tx.find(OperatorRow, statement.operator))
    key = operator.recovery_key if operator and not operator.revoked else None
    if key is None or not is_signed_by(signed, key) or not isinstance(statement.action, actions.Recover):
        raise Refusal(
            Code.SIGNATURE_INVALID,
            f"That is not the current recovery code of an operator named {statement.operator}.",
            hint="Check the name and the code. A code works once; another operator can also add you anew.",
        )
    await desk.store.write(lambda tx: _spend(desk, tx, statement))
    return await operators.recover(desk, Operator(statement.operator, signed), statement.action, key)


def _check_not_watch_only(operator: OperatorView) -> None:
    if operator.public_key is None:
        raise Refusal(Code.READ_ONLY, f"Operator {operator.name} is watch-only.")


def _read(signed: Signed) -> Statement:
    try:
        return Statement.model_validate_json(signed.statement)
    except ValidationError as error:
        raise Refusal(Code.INVALID_ARGUMENT, explain_invalid(error.errors())) from None


def _spend(desk: Desk, tx: Tx, statement: Statement) -> None:
    """In a transaction of its own: a yes that is refused now must not be good later."""
    flaws = {
        "The action was signed for another server.": statement.server_id != desk.server_id,
        "The signature is too old.": abs(tx.now_ns - statement.issued_at_ns) > STATEMENT_LIFE_NS,
        "The signed action was used before.": tx.find(NonceRow, statement.nonce) is not None,
    }
    for cause, is_flawed in flaws.items():
        if is_flawed:
            raise Refusal(Code.SIGNATURE_INVALID, cause)
    tx.add(NonceRow(nonce=statement.nonce))


def _checked_head(tx: Tx, statement: Statement) -> int:
    head = statement.head
    entry = tx.find(EntryRow, head.seq) if head and 0 < head.seq < 2**62 else None
    if head is None or entry is None or entry.hash != head.hash:
        raise Refusal(Code.JOURNAL_MISMATCH, "The journal does not hold the entry that your client last saw.")
    return head.seq


async def _perform(desk: Desk, who: Operator, action: AnyAction) -> Outcome:
    match action:
        case actions.Approve():
            return await decide.approve(desk, who, action)
        case actions.PlaceOrder() if action.proposal.purpose == "order":
            return await decide.place_order(desk, who, action)
        case actions.PlaceOrder():
            with as_exit():
                return await close(desk, who, action)
        case actions.Protect():
            return await protect(desk, who, action)
        case actions.Unprotect():
            return await unprotect(desk, who, action)
        case actions.Flatten():
            return await flatten(desk, who, action)
        case actions.Reject():
            return await decide.reject(desk, who, action)
        case actions.Settle():
            return await decide.settle(desk, who, action)
        case actions.Cancel():
            return await cancel_for_operator(desk, who, action)
        case actions.WriteOff():
            return await adjustments.write_off(desk, who, action)
        case actions.Payout():
            return await adjustments.book_payout(desk, who, action)
        case actions.ExplainCash():
            return await adjustments.explain_cash(desk, who, action)
        case actions.Halt():
            return await halt.halt(desk, who, action)
        case actions.Resume():
            return await halt.resume(desk, who, action)
        case actions.AddAgent():
            return await agents.add_agent(desk, who, action)
        case actions.SetAgent():
            return await agents.set_agent(desk, who, action)
        case actions.RotateAgent():
            return await agents.rotate_agent(desk, who, action)
        case actions.RevokeAgent():
            return await agents.revoke_agent(desk, who, action)
        case actions.SetLimits():
            return await set_limits(desk, who, action)
        case actions.AddOperator():
            return await operators.add_operator(desk, who, action)
        case actions.RevokeOperator():
            return await operators.revoke_operator(desk, who, action)
        case actions.PairPhone():
            return await phones.pair_phone(desk, who, action)
        case actions.RevokePhone():
            return await phones.revoke_phone(desk, who, action)
        case actions.LoadAccounts():
            return await keys.load_accounts(desk)
        case actions.Unlock():
            return await keys.unlock(desk, who, action)
        case actions.ShareSeals():
            return await keys.share_seals(desk, action)
        case actions.Shutdown():
            return await shut_down(desk, who, action)
        case actions.MovePrice() | actions.ResolveEvent() | actions.SetFault() | actions.ResetPaper():
            return await rehearse(desk, who, action)
        case actions.TryAlerts():
            if desk.try_alerts is None:
                hint = 'Add [phone], or [alerts] with urls = ["…"], to config.toml, and restart the server.'
                raise Refusal(Code.BAD_SETUP, "No alerts are set up.", hint=hint)
            return Outcome(message=await desk.try_alerts())
        case actions.Recover():
            raise Refusal(Code.SIGNATURE_INVALID, "A recovery is signed with the recovery code, not the key.")
        case _:
            assert_never(action)
