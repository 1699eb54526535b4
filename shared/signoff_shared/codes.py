"""The one catalogue of codes. A code that is not here cannot be emitted."""

from enum import StrEnum
from typing import Literal, Self

CodeKind = Literal["order_reject", "cancel_reject", "edge_error"]


class Code(StrEnum):
    """Each member is its code, kind, HTTP status, meaning and the next step."""

    kind: CodeKind
    status: int
    meaning: str
    action: str

    def __new__(cls, code: str, kind: CodeKind, status: int, meaning: str, action: str) -> Self:
        member = str.__new__(cls, code)
        member._value_ = code
        member.kind, member.status, member.meaning, member.action = kind, status, meaning, action
        return member

    # fmt: off
    # The call itself.
    INVALID_ARGUMENT = ("invalid_argument", "edge_error", 400,
        "An argument is missing, misspelt or out of range. Nothing changed.",
        "Correct the argument that the error names, and call again.")
    UNKNOWN_TOOL = ("unknown_tool", "edge_error", 404,
        "This toolset has no tool of that name.",
        "List the tools and use one of those names.")
    NOT_FOUND = ("not_found", "edge_error", 404,
        "Nothing with that id or name exists, or it is not yours.",
        "List what exists and use an id or name from there.")
    ALREADY_EXISTS = ("already_exists", "edge_error", 409,
        "That name is taken. Names are never reused, so that history stays clear.",
        "Choose another name.")
    NOT_SUPPORTED = ("not_supported", "edge_error", 501,
        "This account's venue does not offer that.",
        "Use only what is listed for this account.")
    TOO_LARGE = ("too_large", "edge_error", 413,
        "The message is larger than the server takes.",
        "Send less.")
    INTERNAL_ERROR = ("internal_error", "edge_error", 500,
        "Signoff failed unexpectedly.",
        "Give the operator the correlation id. Look an order up before you place it again.")

    # Who is calling.
    CREDENTIAL_REQUIRED = ("credential_required", "edge_error", 401,
        "This needs a token, and none was sent.",
        "Ask the operator to run `signoff agent add NAME`, and send its token.")
    CREDENTIAL_INVALID = ("credential_invalid", "edge_error", 401,
        "The token is wrong, was replaced or was revoked.",
        "Ask the operator for a current token: `signoff agent rotate NAME`.")
    READ_ONLY = ("read_only", "edge_error", 403,
        "This credential may only read.",
        "Ask an operator for a credential that may do more.")
    FORBIDDEN_HOST = ("forbidden_host", "edge_error", 403,
        "The Host or Origin header is not one that this server answers to.",
        "Connect to the address that `signoff status` shows, and not from a web page.")
    RATE_LIMITED = ("rate_limited", "edge_error", 429,
        "This credential has used its writes for the minute. Cancels are never limited.",
        "Wait until reset_at_ns, then stage again.")

    # What Signoff depends on.
    SERVER_UNREACHABLE = ("server_unreachable", "edge_error", 503,
        "The Signoff server did not answer.",
        "Start it with `signoff` or `signoff serve`, then try again.")
    REPLY_LOST = ("reply_lost", "edge_error", 504,
        "The call reached the Signoff server, but no answer came back. It may have taken effect.",
        "Look at its result (get_request or list_requests for an order) before you repeat it.")
    VENUE_UNAVAILABLE = ("venue_unavailable", "edge_error", 503,
        "The venue did not answer, so Signoff has no data to give or to check against.",
        "Try again shortly.")
    STORE_UNAVAILABLE = ("store_unavailable", "edge_error", 503,
        "Signoff could not write to its store, so it changed nothing.",
        "The operator should free disk space, or close whatever has locked the store.")
    BAD_SETUP = ("bad_setup", "edge_error", 400,
        "The home, its configuration or an operator file cannot be used as it is.",
        "Correct what the error names, and run the command again.")

    # Placing.
    CONFIRM_TOKEN_INVALID = ("confirm_token_invalid", "edge_error", 400,
        "The confirm token is expired, spent, another agent's or bound to other fields.",
        "If the error names a request, read it with get_request. Otherwise stage again.")
    IDEMPOTENCY_CONFLICT = ("idempotency_conflict", "edge_error", 409,
        "That client_order_id already belongs to a request. An id is never reusable.",
        "Read that request with get_request. Use a new id only for a new order.")
    NOT_PENDING = ("not_pending", "edge_error", 409,
        "The request is no longer in the state that this needs.",
        "Read the request to see what became of it.")
    TRADING_HALTED = ("trading_halted", "edge_error", 403,
        "Trading is halted. Cancels still work.",
        "Place nothing until an operator resumes trading; get_limits shows the state.")
    REDUCE_ONLY_STATE = ("reduce_only_state", "edge_error", 403,
        "Only orders that close this agent's own positions are allowed for now.",
        "Close positions, or wait until an operator resumes trading.")
    TRADING_DISABLED = ("trading_disabled", "edge_error", 403,
        "This account is read-only.",
        "The operator can set `trading = true` for the account in config.toml.")
    DEADMAN_REQUIRED = ("deadman_required", "edge_error", 403,
        "This agent must keep its dead-man switch armed while it trades.",
        "Arm it with set_deadman before placing. Cancel your orders before disarming it.")
    NO_QUOTE = ("no_quote", "edge_error", 409,
        "There is no price on the other side of the book to bound a market order with.",
        "Send a limit order instead.")

    # Limits.
    INSTRUMENT_NOT_ALLOWED = ("instrument_not_allowed", "edge_error", 403,
        "The instrument is not on this agent's allowlist.",
        "Trade an instrument that get_limits lists, or ask the operator to allow this one.")
    ORDER_NOTIONAL_EXCEEDED = ("order_notional_exceeded", "edge_error", 403,
        "The order is larger than this agent's cap for one order.",
        "Place a smaller order, or ask the operator to raise the cap.")
    DAILY_NOTIONAL_EXCEEDED = ("daily_notional_exceeded", "edge_error", 403,
        "The order would pass this agent's daily cap. Waiting and unknown requests count.",
        "Place a smaller order, withdraw a waiting one, or wait for 00:00 UTC.")
    OPEN_ORDERS_EXCEEDED = ("open_orders_exceeded", "edge_error", 403,
        "This agent has as many open orders as it may. Waiting and unknown requests count.",
        "Cancel an order or withdraw a request first.")
    TOO_MANY_WAITING = ("too_many_waiting", "edge_error", 429,
        "This agent has as many requests waiting for approval as it may.",
        "Wait for a decision, or withdraw a request.")
    ACCOUNT_DAILY_EXCEEDED = ("account_daily_exceeded", "edge_error", 403,
        "The order would pass the daily cap that all of the account's agents share.",
        "Place a smaller order, or wait for 00:00 UTC.")
    LIVE_DAILY_EXCEEDED = ("live_daily_exceeded", "edge_error", 403,
        "The order would pass the daily cap that all live accounts share.",
        "Place a smaller order, or wait for 00:00 UTC.")
    POSITION_LIMIT_EXCEEDED = ("position_limit_exceeded", "edge_error", 403,
        "The position, with every order on the same side, would pass the account's limit.",
        "Place a smaller order, or cancel or withdraw another on this side.")
    EXPOSURE_EXCEEDED = ("exposure_exceeded", "edge_error", 403,
        "What this agent holds, with its resting and waiting orders, would pass its cap on exposure.",
        "Place a smaller order, close a position, or cancel or withdraw another order.")
    EVENT_EXPOSURE_EXCEEDED = ("event_exposure_exceeded", "edge_error", 403,
        "What the account has at stake in this event, across its markets, would pass the cap.",
        "Place a smaller order, or close, cancel or withdraw something in this event.")
    PRICE_OUTSIDE_COLLAR = ("price_outside_collar", "edge_error", 403,
        "The limit price is further through the mark than the account allows.",
        "Check the price and its units, and move it nearer to the mark.")
    DAILY_LOSS_EXCEEDED = ("daily_loss_exceeded", "edge_error", 403,
        "This agent, or the account's agents together, have lost as much today as they may.",
        "Only close positions. An operator decides when trading resumes.")

    # Deciding.
    SIGNATURE_REQUIRED = ("signature_required", "edge_error", 403,
        "An operator's token can only watch and stop. This needs the operator's key.",
        "Enter the passphrase to unlock the key.")
    SIGNATURE_INVALID = ("signature_invalid", "edge_error", 403,
        "The signed action is forged, old, used before or meant for another server.",
        "Make the decision again from a current screen.")
    WRONG_PASSPHRASE = ("wrong_passphrase", "edge_error", 403,
        "That passphrase does not unlock the operator's key.",
        "Try again. If it is forgotten, run `signoff operator recover`.")
    JOURNAL_MISMATCH = ("journal_mismatch", "edge_error", 409,
        "The journal differs from what was recorded or seen earlier.",
        "Halt, and run `signoff audit verify`.")
    DIGEST_MISMATCH = ("digest_mismatch", "edge_error", 409,
        "The request's terms are not the ones that the decision names.",
        "Open the request again and read its terms.")
    REVIEW_AGAIN = ("review_again", "edge_error", 409,
        "There is a new warning, or a figure is worse than the one shown. The request still waits.",
        "Read the ticket again, then decide.")
    SECOND_OPERATOR_REQUIRED = ("second_operator_required", "edge_error", 409,
        "You have approved this request already. It needs a different operator as well.",
        "Ask another operator to approve it.")
    ORDERS_RESTING = ("orders_resting", "edge_error", 409,
        "Orders are resting or in flight, and the timers that guard them end with the server.",
        "Cancel them with `signoff halt`, or pass --leave-orders.")

    # An order that was provably not placed.
    REJECTED_BY_OPERATOR = ("rejected_by_operator", "order_reject", 409,
        "An operator rejected the request.",
        "Read the reason. Do not ask for the same order again unless it invites that.")
    APPROVAL_EXPIRED = ("approval_expired", "order_reject", 409,
        "Nobody decided in time.",
        "If you still want it, look at the market again and stage it with a new client_order_id.")
    REQUEST_WITHDRAWN = ("request_withdrawn", "order_reject", 409,
        "The agent withdrew the request.",
        "Nothing more is needed.")
    REQUEST_VOIDED = ("request_voided", "order_reject", 409,
        "A halt, a revocation, the dead-man switch, an operator's close or a delay ended it unsent.",
        "Read the reason and get_limits before you stage it again.")
    MARKET_CLOSED = ("market_closed", "order_reject", 409,
        "The market is not taking orders.",
        "Choose a market whose state is trading.")
    INVALID_PRICE = ("invalid_price", "order_reject", 400,
        "The price is off the market's tick or outside its range.",
        "Use one of the valid prices that the error names.")
    INVALID_COUNT = ("invalid_count", "order_reject", 400,
        "The count is under the market's minimum or off its step.",
        "Use a count that the error allows.")
    PRICE_OUT_OF_BAND = ("price_out_of_band", "order_reject", 409,
        "The price is outside the band that the venue allows around the mark.",
        "Read the contract spec, and move the price nearer to the mark.")
    INSUFFICIENT_BALANCE = ("insufficient_balance", "order_reject", 409,
        "The account's available cash does not cover the order and its fee.",
        "Place a smaller order, or cancel one that holds cash.")
    INSUFFICIENT_MARGIN = ("insufficient_margin", "order_reject", 409,
        "Free collateral does not cover the order's initial margin.",
        "Place a smaller order, or reduce a position.")
    INSUFFICIENT_POSITION = ("insufficient_position", "order_reject", 409,
        "A reduce-only order, or a sale not on margin, may only close what is held and in no other order.",
        "Close fewer, or cancel the other closing order.")
    POST_ONLY_WOULD_CROSS = ("post_only_would_cross", "order_reject", 409,
        "A post-only order would have traded at once.",
        "Move the price away from the other side, or drop post_only.")
    FOK_NOT_FILLABLE = ("fok_not_fillable", "order_reject", 409,
        "The book could not fill the whole fill-or-kill order within its limit.",
        "Lower the count, widen the limit or use ioc.")
    SELF_TRADE = ("self_trade", "order_reject", 409,
        "The order would have traded against this account's own resting order.",
        "Cancel the resting order first, or change the price.")
    VENUE_REFUSED = ("venue_refused", "order_reject", 409,
        "The venue refused the order, for the reason given beside this code.",
        "Read the reason before you try again.")
    NEVER_SENT = ("never_sent", "order_reject", 503,
        "The order never left Signoff, for the reason given beside this code.",
        "It is safe to stage it again, with a new client_order_id.")
    SETTLED_NOT_PLACED = ("settled_not_placed", "order_reject", 409,
        "The outcome was unknown, and an operator recorded that the order was not placed.",
        "Check your open orders and fills before you place it again.")

    # A cancel that did not happen.
    ORDER_NOT_FOUND = ("order_not_found", "cancel_reject", 404,
        "This account has no order with that id.",
        "Use an order_id from get_open_orders. For a waiting request use withdraw_request.")
    ORDER_NOT_OPEN = ("order_not_open", "cancel_reject", 409,
        "The order had already filled.",
        "Read your fills and positions.")
    ORDER_NOT_YOURS = ("order_not_yours", "cancel_reject", 403,
        "Another agent or a person placed that order.",
        "Leave it alone. Only an agent added with --account-wide may cancel it.")
    CANCEL_UNCONFIRMED = ("cancel_unconfirmed", "cancel_reject", 503,
        "The venue has not confirmed the cancel, so the order may still fill.",
        "Signoff keeps trying by itself. Watch your open orders.")
    # fmt: on
