"""The journal's entries and their hash chain. It is both the audit trail and the event stream."""

import hashlib
import json
from typing import Literal

from pydantic import JsonValue

from signoff_shared.model import View

GENESIS_HASH = "0" * 64

EventKind = Literal[
    "server.created", "server.started", "server.stopping", "server.stopped", "clock.set_back",
    "request.submitted", "request.pending", "request.endorsed", "request.approved", "request.sending",
    "request.accepted", "request.refused", "request.unknown", "request.rejected", "request.expired",
    "request.withdrawn", "request.voided", "request.renamed",
    "order.outside", "order.cancel_asked", "order.decreased", "order.canceled", "order.filled",
    "order.written_off", "order.found", "order.replaced",
    "fill", "settlement", "position.gap", "position.paid_out", "payment", "cash.gap", "cash.explained",
    "fee.corrected", "position.transferred",
    "corporate_action",
    "deadman.armed", "deadman.disarmed", "deadman.fired",
    "stop.set", "stop.changed", "stop.blocked", "stop.fired", "stop.failed", "stop.ended",
    "flatten.started", "flatten.ended",
    "halt", "resume", "limits.changed", "limit.near",
    "agent.added", "agent.changed", "agent.rotated", "agent.revoked",
    "operator.added", "operator.revoked", "operator.recovered", "phone.paired", "phone.revoked",
    "account.added", "account.locked", "account.unlocked",
    "venue.down", "venue.up", "store.up", "paper.rehearsed",
]  # fmt: skip


def canonical(value: JsonValue) -> str:
    """The one JSON spelling that is hashed."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class Head(View):
    """The newest entry that somebody saw. It vouches for every entry before it."""

    seq: int
    hash: str


class Entry(View):
    seq: int
    at_ns: int
    kind: str  # an `EventKind`, or one that a newer server knows
    actor: str  # "operator:NAME", "agent:NAME", "rule:NAME", "venue" or "signoff"
    summary: str  # one sentence; it may quote agent or venue text
    request_id: int | None
    agent: str | None
    account: str | None
    data: dict[str, JsonValue]
    previous_hash: str
    hash: str

    @property
    def head(self) -> Head:
        return Head(seq=self.seq, hash=self.hash)

    def computed_hash(self) -> str:
        return sha256(canonical(self.model_dump(exclude={"hash"})))
