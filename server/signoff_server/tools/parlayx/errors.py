"""A refusal as ParlayX's `{code, status, message}`."""

from signoff_server.tools.outcomes import CODES
from signoff_server.tools.results import CamelResult
from signoff_shared.codes import Code
from signoff_shared.errors import Problem, Refusal
from signoff_shared.text import clip

UNKNOWN = "ORDER_RECONCILIATION_REQUIRED"

# Only UNKNOWN and INTERNAL_ERROR may leave it in doubt whether an order was placed.
_BY_CODE = {
    Code.REPLY_LOST: (UNKNOWN, 409),
    Code.IDEMPOTENCY_CONFLICT: ("IDEMPOTENCY_CONFLICT", 422),
    Code.INSUFFICIENT_BALANCE: ("INSUFFICIENT_BALANCE", 400),
    Code.INSUFFICIENT_POSITION: ("INSUFFICIENT_BALANCE", 400),
    Code.ORDER_NOT_OPEN: ("ORDER_NOT_CANCELLABLE", 409),
    Code.NOT_PENDING: ("ORDER_NOT_CANCELLABLE", 409),
    Code.REJECTED_BY_OPERATOR: ("FORBIDDEN", 403),
    Code.APPROVAL_EXPIRED: ("FORBIDDEN", 403),
    Code.REQUEST_WITHDRAWN: ("FORBIDDEN", 403),
    Code.REQUEST_VOIDED: ("FORBIDDEN", 403),
}
_BY_STATUS = {
    401: "UNAUTHORIZED",
    403: "FORBIDDEN",
    404: "NOT_FOUND",
    429: "RATE_LIMITED",
    500: "INTERNAL_ERROR",
    503: "SERVICE_UNAVAILABLE",
}

_ASK_AGAIN = "If you still want it, submit it under a new idempotencyKey."
# In place of the catalogue's next steps that name another toolset's tools or arguments.
_NEXT_STEPS = {
    Code.IDEMPOTENCY_CONFLICT: "Do not retry: read the original result with get_request.",
    Code.INTERNAL_ERROR: "After a submit the outcome is unknown: resend it unchanged under the same key.",
    Code.RATE_LIMITED: "Wait for the minute to pass.",
    Code.NO_QUOTE: "Give maxFillPrice on a buy or minFillPrice on a sell, or send a limit order.",
    Code.ORDER_NOT_FOUND: "Use an orderId from this venue's submit or list_orders tool.",
    Code.APPROVAL_EXPIRED: _ASK_AGAIN,
    Code.NEVER_SENT: _ASK_AGAIN,
    Code.REQUEST_VOIDED: f"Read get_limits. {_ASK_AGAIN}",
    Code.INSUFFICIENT_POSITION: "Sell fewer, or cancel the other sell, or buy the other outcome.",
}


class Failure(CamelResult):
    code: str
    status: int
    message: str


def failure(refusal: Refusal) -> Failure:
    return restate(refusal.problem())


def restate(problem: Problem) -> Failure:
    """The message ends with Signoff's own finer code, and the id that finds the failure in the log."""
    ours = CODES.get(problem.code, Code.INTERNAL_ERROR)
    usual = (_BY_STATUS[ours.status], ours.status) if ours.status in _BY_STATUS else ("INVALID_REQUEST", 400)
    code, status = _BY_CODE.get(ours, usual)
    next_step = _NEXT_STEPS.get(ours, problem.hint) if problem.hint == ours.action else problem.hint
    if ours.status == 403:
        next_step += " whoami and get_limits show what this credential may do."
    cause = clip(problem.error.replace("client_order_id", "idempotencyKey"), 1000)
    reference = f"{problem.code} {problem.correlation_id}".strip()
    return Failure(code=code, status=status, message=f"{cause} {next_step} [{reference}]")
