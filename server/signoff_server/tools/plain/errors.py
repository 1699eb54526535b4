"""A refusal in this toolset's words: its own tools and arguments, and ISO times."""

import re

from pydantic import JsonValue

from signoff_server.tools.results import iso_time
from signoff_shared.errors import Problem

# The desk's next steps name the default toolset's tools, and its staging.
_OUR_WORDS = {
    "get_request or list_requests": "get_request or list_orders",
    "Use a new id only for a new order": "If you want a second order as well, give it a new client_order_id",
    "list_requests": "get_results",
    "get_open_orders": "list_orders",
    "use withdraw_request": "send its pending_id",
    "withdraw a request": "a waiting request",
    "or withdraw another": "another",
    "withdraw a waiting one": "cancel a waiting one",
    "decision, or withdraw a request": "decision, or cancel a waiting request",
    "stage it with a new client_order_id": "preview it",
    "stage it again, with a new client_order_id": "preview it again",
    "Repeat a lost place_order with the same client_order_id": "Repeat a lost place_order as it was",
    "Stage": "Preview",
    "stage": "preview",
    "staged": "previewed",
    "reset_at_ns": "reset_at",
    "Read the contract spec": "Read get_market",
    "Read your fills and positions": "Read get_portfolio",
    "Check your open orders and fills": "Read list_orders and get_results",
    "Send a limit order instead": "Give a limit_price",
    "Give each order its price": "Give a limit_price",
    "an instrument": "a market",
    "To bet against YES, buy NO": "To sell NO that you hold, send side no. To bet against YES, buy NO",
}
_DESK_WORDS = re.compile(rf"\b({'|'.join(sorted(_OUR_WORDS, key=len, reverse=True))})\b")
_OUR_FIELDS = {"instrument_id": "symbol", "size_usd": "amount_usd"}


def reworded(hint: str) -> str:
    return _DESK_WORDS.sub(lambda match: _OUR_WORDS[match[0]], hint)


def reworded_cause(cause: str) -> str:
    return re.sub(r"^Instrument \d+ ", "That market ", cause).replace("Drop reduce-only", "Drop reduce_only")


def restate(problem: Problem) -> Problem:
    error = problem.error
    details: dict[str, JsonValue] = {}
    for key, value in problem.details.items():
        if key.endswith("_ns") and isinstance(value, int):
            details[key.removesuffix("_ns")] = iso_time(value)
        elif key == "fields" and isinstance(value, list) and problem.code != "invalid_argument":
            names = [_OUR_FIELDS.get(str(name), str(name)) for name in value]
            error, details[key] = error.replace(", ".join(map(str, value)), ", ".join(names)), [*names]
        elif not key.startswith("instrument"):  # Signoff's own ids, which these tools do not use
            details[key] = value
    error, hint = reworded_cause(error), reworded(problem.hint)
    return problem.model_copy(update={"error": error, "details": details, "hint": hint})
