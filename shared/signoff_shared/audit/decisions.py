"""Replay each request: what was asked, who said yes to exactly that, and that it was sent at most once."""

from dataclasses import dataclass, field
from decimal import Decimal

from pydantic import TypeAdapter

from signoff_shared.api.actions import (
    AnyAction,
    Approve,
    Decision,
    PlaceOrder,
    Recover,
    RevokeOperator,
    Settle,
    Signed,
)
from signoff_shared.audit.authority import Authority, Flaw, require
from signoff_shared.audit.exits import Exits
from signoff_shared.exits import is_no_worse, only_reduces
from signoff_shared.journal import Entry
from signoff_shared.orders import Terms
from signoff_shared.proposal import MarketName, Proposal

_COUNTS = TypeAdapter(list[Decimal])
_LEGS = TypeAdapter(list[int])
_NAMES: TypeAdapter[list[MarketName] | None] = TypeAdapter(list[MarketName] | None)
_ENDS = ("request.rejected", "request.expired", "request.withdrawn", "request.voided")


@dataclass
class _Request:
    proposal: Proposal
    markets: list[MarketName] | None  # None in the journal of release 0.1.0
    limit_price: Decimal | None = None  # the best that an operator has set
    endorsed: dict[str, list[Decimal]] = field(default_factory=dict)
    phones: dict[str, str | None] = field(default_factory=dict)  # the passkey, if any, of each of those
    approved: dict[int, Terms] | None = None  # the legs that are yet to be sent


class Decisions:
    def __init__(self, authority: Authority) -> None:
        self.sent: dict[str | None, int | None] = {}  # each order's request, by its identity
        self._authority = authority
        self._exits = Exits()
        self._seen: set[int | None] = set()
        self._sent_legs: set[tuple[int | None, int]] = set()
        self._open: dict[int | None, _Request] = {}

    def check(self, entry: Entry, action: AnyAction | None) -> None:
        self._exits.follow(entry, action)
        if entry.kind == "request.submitted":
            self._submit(entry)
        elif entry.kind in ("request.endorsed", "request.approved"):
            self._decide(entry, action)
        elif entry.kind == "request.renamed":
            self._open[entry.request_id].markets = _NAMES.validate_python(entry.data["markets"])
        elif entry.kind == "request.sending":
            self._send(entry)
        elif isinstance(action, Recover | RevokeOperator):
            lapsed = f"operator:{action.name}" if isinstance(action, RevokeOperator) else entry.actor
            for request in self._open.values():
                request.endorsed.pop(lapsed, None)
        elif entry.kind == "phone.revoked":
            for request in self._open.values():
                for actor, credential_id in request.phones.items():
                    if credential_id == entry.data["credential_id"]:
                        request.endorsed.pop(actor, None)
        elif entry.data.get("rolled_back"):
            self._count_as_sent(entry)
        elif entry.kind in _ENDS:
            self._end(entry)
        elif entry.kind in ("request.accepted", "request.refused", "request.unknown"):
            legs = {(entry.request_id, leg) for leg in _LEGS.validate_python(entry.data.get("legs", []))}
            require(legs <= self._sent_legs, "It answers an order that was never recorded as sent.")
            if entry.actor.startswith("operator:"):
                is_signed = (
                    isinstance(action, Settle)
                    and action.pending_id == entry.request_id
                    and (action.order is None or legs == {(entry.request_id, action.order - 1)})
                )
                require(is_signed, "It settles an outcome by hand, and has no signature for that.")

    def _submit(self, entry: Entry) -> None:
        proposal = Proposal.model_validate(entry.data["proposal"])
        require(proposal.digest == entry.data["digest"], "Its digest is not that of its terms.")
        require(entry.request_id not in self._seen, f"Request {entry.request_id} was made before.")
        require(proposal.purpose == "order" or only_reduces(proposal), "It is called a close, and is none.")
        self._seen.add(entry.request_id)
        self._open[entry.request_id] = _Request(proposal, _NAMES.validate_python(entry.data.get("markets")))

    def _end(self, entry: Entry) -> None:
        """One order of an approved batch can be voided alone."""
        approved = self._open[entry.request_id].approved or {}
        for index in _LEGS.validate_python(entry.data["legs"]):
            approved.pop(index, None)
        if not approved:
            del self._open[entry.request_id]

    def _count_as_sent(self, entry: Entry) -> None:
        """The store was rolled back, and may have lost a decision and a send. It cannot be sent again."""
        require(entry.request_id in self._seen, f"Request {entry.request_id} was never made.")
        self._sent_legs |= {(entry.request_id, leg) for leg in _LEGS.validate_python(entry.data["legs"])}

    def _decide(self, entry: Entry, action: AnyAction | None) -> None:
        is_waiting = entry.request_id in self._open and self._open[entry.request_id].approved is None
        require(is_waiting, f"It approves request {entry.request_id}, which was not waiting.")
        request, counts = self._open[entry.request_id], _COUNTS.validate_python(entry.data["counts"])
        legs = list(zip(request.proposal.legs, counts, strict=True))
        require(all(0 < count <= leg.terms.count for leg, count in legs), "It approves more than was asked.")
        if entry.actor.startswith("rule:"):
            self._check_rule(entry, request)
        else:
            _check_signed(entry, request, counts, action)
            request.endorsed[entry.actor] = counts
            passkey = Signed.model_validate(entry.data["signed"]).passkey
            request.phones[entry.actor] = passkey.credential_id if passkey else None
        if entry.kind == "request.approved":
            signers = sum(
                all(mine <= theirs for mine, theirs in zip(counts, endorsed, strict=True))
                for endorsed in request.endorsed.values()
            )
            needed = self._authority.desk_limits.approvals_needed(Decimal(str(entry.data["notional_usd"])))
            is_close = request.proposal.purpose != "order"
            require(is_close or needed == 1 or signers >= needed, "It needed two operators.")
            request.approved = {
                index: leg.terms.as_approved(count, request.limit_price)
                for index, (leg, count) in enumerate(legs)
            }

    def _check_rule(self, entry: Entry, request: _Request) -> None:
        if request.proposal.purpose != "order":
            self._exits.check(entry, request.proposal)
            return
        policy = self._authority.policies[request.proposal.agent]
        under_usd = policy.auto_under_usd
        is_set = {
            "rule:auto": policy.approval == "auto",
            "rule:auto_exits": policy.auto_exits,
            "rule:auto_under": under_usd is not None and Decimal(str(entry.data["notional_usd"])) < under_usd,
        }
        require(is_set.get(entry.actor), "No operator had set a rule that passes it.")
        is_its_account = request.proposal.account in self._authority.accounts[request.proposal.agent]
        require(is_its_account, "Its rule was set for another account.")

    def _send(self, entry: Entry) -> None:
        [index] = _LEGS.validate_python(entry.data["legs"])
        require((entry.request_id, index) not in self._sent_legs, "It sends an order a second time.")
        request = self._open.get(entry.request_id)
        approved = (request.approved if request else None) or {}
        require(index in approved, f"It sends request {entry.request_id}, which no decision approved.")
        sent_terms = Terms.model_validate(entry.data["terms"])
        terms = approved.pop(index)
        if request and request.proposal.purpose != "order":  # a close follows its position down
            terms = terms.with_count(min(terms.count, sent_terms.count))
        require(terms == sent_terms, "It sends other terms than were approved.")
        self._sent_legs.add((entry.request_id, index))
        self.sent[str(entry.data["identity"])] = entry.request_id
        if not approved:
            del self._open[entry.request_id]


def _check_signed(entry: Entry, request: _Request, counts: list[Decimal], action: AnyAction | None) -> None:
    """It also takes a better price from the action."""
    proposal = request.proposal
    match action:
        case Approve():
            is_its = (action.pending_id, action.digest) == (entry.request_id, proposal.digest)
        case PlaceOrder():
            is_its = (action.proposal, entry.actor) == (proposal, proposal.agent)
        case _:
            is_its = False
    if not (isinstance(action, Decision) and is_its and action.counts == counts):
        raise Flaw("It has no operator's signature on this request and these terms.")
    is_named = request.markets in (None, action.markets)
    require(is_named, "The operator signed another name for its market than the journal gives.")
    if action.limit_price is None:
        require(request.limit_price is None, "It leaves out the price that the first operator set.")
        return
    [leg] = proposal.legs
    before = leg.terms.as_approved(None, request.limit_price).limit_price
    require(is_no_worse(leg.terms.action, action.limit_price, before), "It approves a worse price.")
    request.limit_price = action.limit_price
