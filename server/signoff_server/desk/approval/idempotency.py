"""What an agent submits, and whether it has submitted that before."""

from dataclasses import dataclass

from signoff_server.core.intent import Intent, differences
from signoff_server.core.lifecycle import IN_DOUBT, RESERVING
from signoff_server.desk.context.views import request_view
from signoff_server.store.orders import legs_labelled
from signoff_server.store.records import CancelRow, RequestRow
from signoff_server.store.requests import load_request, request_by_client_id, request_by_token, requests_in
from signoff_server.store.tx import Tx
from signoff_shared.api.views import RequestView
from signoff_shared.clock import MINUTE_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.journal import sha256

REPLAY_WINDOW_NS = 15 * MINUTE_NS


@dataclass(frozen=True)
class Submission:
    intent: Intent
    confirm_token: str | None  # None: the toolset has no staging
    client_order_id: str | None = None
    rationale: str | None = None
    batched: tuple[Intent, ...] = ()  # further orders, reserved and decided with the first
    # With no staging, nothing else would ask the venue, or notice the twin of an order that may be live.
    is_prechecked: bool = False
    refuses_twins: bool = False  # of a request that waits or may be live

    @property
    def intents(self) -> list[Intent]:
        return [self.intent, *self.batched]


@dataclass(frozen=True)
class Submitted:
    request: RequestView  # still approved or sending only if the venue has not answered in time
    is_replay: bool
    at_seq: int = 0  # the journal's head when `request` was read


def replay(tx: Tx, agent: str, order: Submission) -> Submitted | None:
    if order.client_order_id is not None and tx.find(CancelRow, (agent, order.client_order_id)):
        raise Refusal(Code.IDEMPOTENCY_CONFLICT, "That id belongs to a cancel. Nothing was placed.")
    if order.client_order_id is not None and (
        earlier := request_by_client_id(tx, agent, order.client_order_id)
    ):
        changed = differences(earlier.intents, [intent.fields() for intent in order.intents])
        is_long_over = earlier.ended_at_ns is not None and tx.now_ns - earlier.ended_at_ns > REPLAY_WINDOW_NS
        if not changed and not is_long_over:
            return Submitted(request_view(tx, load_request(tx, earlier)), is_replay=True)
        how = f"has a different {', '.join(changed)}" if changed else "ended over 15 minutes ago"
        raise Refusal(
            Code.IDEMPOTENCY_CONFLICT,
            f"That client_order_id belongs to request {earlier.id}, which {how}. Nothing new was placed.",
            pending_id=earlier.id,
            state=earlier.state.value,
            fields=list(changed),
        )
    if order.confirm_token is not None and (
        spender := request_by_token(tx, agent, sha256(order.confirm_token))
    ):
        pending_id, state = spender.id, spender.state
        raise Refusal(
            Code.CONFIRM_TOKEN_INVALID,
            f"This confirm token already made request {pending_id}, which is {state}.",
            hint=f"Do not stage again: that makes a second order. Read it with get_request({pending_id}).",
            reason="spent",
            pending_id=pending_id,
            state=state.value,
        )
    return None


def made_by_token(tx: Tx, agent: str, token: str) -> RequestView | None:
    spender = request_by_token(tx, agent, sha256(token))
    return request_view(tx, load_request(tx, spender)) if spender else None


def check_is_new(tx: Tx, agent: str, order: Submission) -> None:
    _check_labels(tx, agent, [intent.label for intent in order.intents if intent.label])
    if states := RESERVING if order.refuses_twins else IN_DOUBT if order.is_prechecked else ():
        intents = [intent.fields() for intent in order.intents]
        for twin in (each.request for each in requests_in(tx, *states, agent=agent)):
            if not differences(twin.intents, intents):
                stands = "may be live" if twin.state in IN_DOUBT else "is not yet placed"
                cause = f"Request {twin.id} has the same terms and {stands}. Nothing new was placed."
                raise Refusal(Code.IDEMPOTENCY_CONFLICT, cause, pending_id=twin.id, state=twin.state.value)


def _check_labels(tx: Tx, agent: str, labels: list[str]) -> None:
    if len(set(labels)) < len(labels):
        raise Refusal(Code.INVALID_ARGUMENT, "Two orders of the batch have the same client order id.")
    for leg in legs_labelled(tx, labels):
        if tx.get(RequestRow, leg.request_id).agent == agent:
            cause = f"That client order id belongs to request {leg.request_id}. Nothing new was placed."
            raise Refusal(Code.IDEMPOTENCY_CONFLICT, cause, pending_id=leg.request_id)
