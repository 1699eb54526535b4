"""Replay stops and flattens: each order is within what an operator signed, and a stop fires once."""

from dataclasses import dataclass

from signoff_shared.api.actions import AnyAction, Decision, Flatten, Protect, Recover, Resume, RevokeOperator
from signoff_shared.audit.authority import Flaw, require
from signoff_shared.exits import RETRIED_REFUSALS, Protection
from signoff_shared.journal import Entry
from signoff_shared.proposal import Proposal

_STEPS = ("request.voided", "request.refused", "request.accepted")


@dataclass
class _Signed:
    by: str
    exit: Protection | Flatten
    fired_as: int | None = None  # a stop's request, unless that was provably not placed
    was_placed: bool = False

    def follow(self, step: Entry) -> None:
        """`step` is one of its request's."""
        self.was_placed |= step.kind == "request.accepted"
        may_retry = step.kind == "request.voided" or step.data.get("code") in RETRIED_REFUSALS
        if may_retry and step.data["legs"] == [0] and not self.was_placed:
            self.fired_as = None


class Exits:
    def __init__(self) -> None:
        self._standing: dict[object, _Signed] = {}  # by the entry that holds the signature

    def follow(self, entry: Entry, action: AnyAction | None) -> None:
        match action:
            case Flatten():
                self._standing[entry.seq] = _Signed(entry.actor, action)
            case Decision(protection=Protection() as protection) | Protect(protection=protection):
                self._standing[entry.seq] = _Signed(entry.actor, protection)
            case Recover() | RevokeOperator():
                lapsed = f"operator:{action.name}" if isinstance(action, RevokeOperator) else entry.actor
                self._standing = {seq: each for seq, each in self._standing.items() if each.by != lapsed}
            case Resume(scope=scope):
                self._standing = {
                    seq: each
                    for seq, each in self._standing.items()
                    if not (isinstance(each.exit, Flatten) and each.exit.scope == scope)
                }
        if entry.kind in ("stop.ended", "stop.failed") or (
            entry.kind == "flatten.ended" and entry.data["is_last"]
        ):
            self._standing.pop(entry.data["signed_seq"], None)
        elif entry.kind in _STEPS:
            for each in self._standing.values():
                if each.fired_as == entry.request_id:
                    each.follow(entry)

    def check(self, entry: Entry, proposal: Proposal) -> None:
        """`entry` approves a close by a stop or a flatten."""
        signed = self._standing.get(entry.data["signed_seq"])
        if signed is None or signed.by != proposal.agent:
            raise Flaw("No stop or flatten that its operator signed was in force.")
        require(signed.exit.allows(proposal), "It goes beyond the stop or flatten that was signed.")
        if isinstance(signed.exit, Protection):
            require(signed.fired_as is None, "Its stop had fired before.")
            signed.fired_as, signed.was_placed = entry.request_id, False
        else:
            require(proposal.owner == signed.exit.scope.agent, "It is for another owner than its flatten.")
