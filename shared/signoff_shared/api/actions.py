"""What an operator can do. A token can watch and stop; all else is signed with the operator's key."""

from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, JsonValue, StringConstraints, field_validator

from signoff_shared.api.keys import Hex, SealView
from signoff_shared.api.phones import Assertion, Passkey
from signoff_shared.api.ticket import Figures, Ticket
from signoff_shared.api.views import AgentView, OrderView, RequestView
from signoff_shared.exits import Bound, PositionId, Protection, is_no_worse
from signoff_shared.journal import Head
from signoff_shared.model import Strict, View
from signoff_shared.orders import PaymentKind
from signoff_shared.policy import AgentPolicy, Amount, Count, HaltLevel, Name, Price, RowId, Scope, Toolset
from signoff_shared.proposal import MarketName, Proposal
from signoff_shared.text import clip

MOST_REASON_CHARS = 2000

Words = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MOST_REASON_CHARS)]
PublicKey = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class BaseAction(Strict):
    needs_key: ClassVar[Literal["always", "to_loosen", "never"]] = "always"

    reason: Words = ""


class Stopping(BaseAction):
    """No reason stands in its way. One that is too long is cut, and what is not text is spelt out."""

    needs_key = "never"

    @field_validator("reason", mode="before")
    @classmethod
    def _as_words(cls, reason: object) -> str:
        return clip(" ".join(str(reason or "").split()), MOST_REASON_CHARS)


class Decision(BaseAction):
    """A yes to a ticket. `reason` is a note, which the agent reads."""

    counts: list[Count]  # for each leg, at most what was asked
    accepted_warnings: list[str]
    shown: list[Figures]
    markets: list[MarketName] | None = None  # for each leg; None only in the journal of release 0.1.0
    limit_price: Price | None = None  # of a single order, and no worse than was asked
    protection: Protection | None = None  # of what that order fills

    @staticmethod
    def of(ticket: Ticket, accepted_warnings: list[str], note: str = "") -> "Approve | PlaceOrder":
        """Say yes to exactly what `ticket` shows."""
        request = ticket.request
        seen: dict[str, Any] = {
            "counts": [leg.count for leg in ticket.legs],
            "accepted_warnings": accepted_warnings,
            "shown": [leg.figures for leg in ticket.legs],
            "markets": [
                MarketName(symbol=leg.instrument.symbol, title=leg.instrument.title) for leg in request.legs
            ],
            "limit_price": ticket.limit_price,
            "protection": ticket.protection,
            "reason": note,
        }
        if ticket.draft:
            return PlaceOrder(proposal=ticket.draft, **seen)
        return Approve(pending_id=request.pending_id, digest=request.digest, **seen)


class Approve(Decision):
    do: Literal["approve"] = "approve"
    pending_id: RowId
    digest: str


class PlaceOrder(Decision):
    """Make a request of one's own, such as a close, and approve it."""

    do: Literal["place_order"] = "place_order"
    proposal: Proposal


class Protect(BaseAction):
    """It replaces the stops that the same owner has on that position."""

    do: Literal["protect"] = "protect"
    protection: Protection


class Unprotect(BaseAction):
    do: Literal["unprotect"] = "unprotect"
    stop_ids: list[RowId] = Field(min_length=1)


class Flatten(BaseAction):
    """Halt a scope, cancel its orders and close its positions."""

    do: Literal["flatten"] = "flatten"
    scope: Scope = Scope()
    outside_too: bool = False
    bounds: list[Bound] = []  # a position that has none gets a close's usual bound

    def worst_price(self, position: PositionId) -> Decimal | None:
        return next((each.worst_price for each in self.bounds if each.position == position), None)

    def allows(self, proposal: Proposal) -> bool:
        terms, bound = proposal.legs[0].terms, self.worst_price(PositionId.closed_by(proposal))
        return (
            proposal.purpose == "flatten"
            and self.scope.covers(proposal.owner, proposal.account)
            and (bound is None or is_no_worse(terms.action, terms.limit_price, bound))
        )


class Reject(Stopping):
    do: Literal["reject"] = "reject"
    pending_id: RowId
    digest: str | None = None


class Cancel(Stopping):
    do: Literal["cancel"] = "cancel"
    order_ids: list[RowId] = Field(min_length=1)


class WriteOff(BaseAction):
    """Stop trying to cancel orders that can no longer be reached. `reason` is the note, and is required."""

    do: Literal["write_off"] = "write_off"
    order_ids: list[RowId] = Field(min_length=1)


class Payout(BaseAction):
    """Book a settlement that the venue does not report. `reason` is the note, and is required."""

    do: Literal["payout"] = "payout"
    instrument_id: RowId
    price: Price  # of YES, on an event


class ExplainCash(BaseAction):
    """Book unexplained cash as a payment that the venue does not report."""

    do: Literal["explain_cash"] = "explain_cash"
    account: Name
    kind: PaymentKind
    amount_usd: Amount


class Settle(BaseAction):
    """End an unknown outcome by hand. `reason` is the note, and is required."""

    do: Literal["settle"] = "settle"
    pending_id: RowId
    placed: bool
    order: RowId | None = None  # its place in the batch, from 1; needed if several are unknown


class Halt(Stopping):
    do: Literal["halt"] = "halt"
    scope: Scope = Scope()
    level: HaltLevel = "halted"
    outside_too: bool = False


class Resume(BaseAction):
    do: Literal["resume"] = "resume"
    scope: Scope = Scope()


class AddAgent(BaseAction):
    do: Literal["add_agent"] = "add_agent"
    name: Name
    account: Name | None = None  # may be left out while there is only one
    more_accounts: Annotated[list[Name], Field(max_length=3)] = []  # the parlayx toolset: one per exchange
    toolset: Toolset = "sphinx"
    policy: AgentPolicy = AgentPolicy()


class SetAgent(BaseAction):
    needs_key = "to_loosen"
    do: Literal["set_agent"] = "set_agent"
    name: Name
    changes: dict[str, JsonValue]  # fields of `AgentPolicy`
    accounts: Annotated[list[Name], Field(max_length=4)] = []  # to move it to; that always needs the key


class RotateAgent(BaseAction):
    do: Literal["rotate_agent"] = "rotate_agent"
    name: Name


class RevokeAgent(Stopping):
    do: Literal["revoke_agent"] = "revoke_agent"
    name: Name


class SetLimits(BaseAction):
    needs_key = "to_loosen"
    do: Literal["set_limits"] = "set_limits"
    account: Name | None = None
    changes: dict[str, JsonValue]  # fields of `AccountLimits` or, with no account, of `DeskLimits`


class AddOperator(BaseAction):
    do: Literal["add_operator"] = "add_operator"
    name: Name
    public_key: PublicKey | None  # None: watch-only
    recovery_key: PublicKey | None


class RevokeOperator(BaseAction):
    do: Literal["revoke_operator"] = "revoke_operator"
    name: Name


class Recover(BaseAction):
    """Replace a lost key and token. It is signed with the recovery code's key, which it also replaces."""

    do: Literal["recover"] = "recover"
    public_key: PublicKey
    recovery_key: PublicKey


class PairPhone(BaseAction):
    """Let a passkey sign as the signer, for what `passkeys.phone_may`."""

    do: Literal["pair_phone"] = "pair_phone"
    name: Name
    passkey: Passkey


class RevokePhone(Stopping):
    do: Literal["revoke_phone"] = "revoke_phone"
    name: Name


class LoadAccounts(BaseAction):
    """Start the accounts that config.toml has gained, and list the seals."""

    needs_key = "never"
    do: Literal["load_accounts"] = "load_accounts"


class Unlock(BaseAction):
    needs_key = "never"  # but only an operator's key can get at a seal's
    do: Literal["unlock"] = "unlock"
    seal_keys: dict[Name, Hex] = Field(repr=False)  # by account


class ShareSeals(BaseAction):
    do: Literal["share_seals"] = "share_seals"
    copies: dict[Name, dict[PublicKey, Hex]]  # by account, and the key that opens each


class Shutdown(BaseAction):
    needs_key = "to_loosen"
    do: Literal["shutdown"] = "shutdown"
    leave_orders: bool = False


class TryAlerts(BaseAction):
    needs_key = "never"
    do: Literal["try_alerts"] = "try_alerts"


class PaperAction(BaseAction):
    account: Name | None = None  # may be left out while there is only one paper account


class MovePrice(PaperAction):
    do: Literal["move_price"] = "move_price"
    instrument_id: RowId
    price: Price  # of YES, on an event


class ResolveEvent(PaperAction):
    do: Literal["resolve_event"] = "resolve_event"
    instrument_id: RowId
    outcome: Literal["yes", "no"]


PaperFault = Literal["none", "drop_replies", "down"]


class SetFault(PaperAction):
    do: Literal["set_fault"] = "set_fault"
    fault: PaperFault


class ResetPaper(PaperAction):
    do: Literal["reset_paper"] = "reset_paper"


AnyAction = Annotated[
    Approve | PlaceOrder | Protect | Unprotect | Flatten
    | Reject | Cancel | WriteOff | Payout | ExplainCash | Settle | Halt | Resume
    | AddAgent | SetAgent | RotateAgent | RevokeAgent | SetLimits
    | AddOperator | RevokeOperator | Recover | PairPhone | RevokePhone | Shutdown | TryAlerts
    | LoadAccounts | Unlock | ShareSeals
    | MovePrice | ResolveEvent | SetFault | ResetPaper,
    Field(discriminator="do"),
]  # fmt: skip


class Statement(Strict):
    """What is signed. It names its server and is good once, so it can be neither moved nor replayed."""

    server_id: str
    operator: Name
    nonce: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]
    issued_at_ns: int
    head: Head | None  # None only in a recovery, whose signer has no token to read the journal with
    action: AnyAction


class Signed(Strict):
    statement: str  # a `Statement` as JSON; kept as text so that the signed bytes never change
    signature: str  # the key's, in hex, or the passkey's, in base64url
    passkey: Assertion | None = Field(default=None, exclude_if=lambda passkey: passkey is None)


class Outcome(View):
    message: str
    request: RequestView | None = None  # after an approval: once the venue has answered, or 5 s have passed
    agent: AgentView | None = None
    token: str | None = None  # shown this once
    seals: list[SealView] = []
    orders_left: list[OrderView] = []  # after a halt or a cancel: not yet confirmed canceled
    positions_left: list[str] = []  # after a close or a flatten: what is still held, and why
    unresolved: list[str] = []  # after a halt: what could not be checked or recorded


class Step(Outcome):
    """The answer to an action that may still be running."""

    goes_on_as: str | None = None  # if set, the message is only progress; ask again under this id
