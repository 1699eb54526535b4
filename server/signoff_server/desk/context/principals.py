"""Who may call, by the hash of their token. It is held in memory, so that a halt needs no store to get in."""

from dataclasses import dataclass

from pydantic import JsonValue

from signoff_server.store.principals import current_agents, current_operators, current_phones
from signoff_server.store.records import OperatorRow
from signoff_server.store.tx import Tx
from signoff_shared.api.actions import Signed, Statement
from signoff_shared.api.phones import Offer, Passkey
from signoff_shared.api.views import OperatorView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.passkeys import is_signed_with, phone_may
from signoff_shared.policy import AgentPolicy
from signoff_shared.signing import is_signed_by


@dataclass(frozen=True)
class Caller:
    """An agent or, with no name, a keyless client."""

    name: str | None
    account: str
    toolset: str
    policy: AgentPolicy
    accounts: tuple[str, ...] = ()  # all that it has; `account` is the one that a call is about
    arrived_at_ns: int = 0  # when the server took the call, which may then have waited

    @property
    def agent(self) -> str:
        if self.name is None:
            raise Refusal(Code.CREDENTIAL_REQUIRED)
        return self.name

    @property
    def trader(self) -> str:
        """The name of an agent that may write."""
        if self.name is not None and self.policy.read_only:
            raise Refusal(Code.READ_ONLY)
        return self.agent


@dataclass(frozen=True)
class Operator:
    """The operator behind an action, with their signature if they gave one and it was checked."""

    name: str
    signed: Signed | None = None
    seen_seq: int = 0  # the newest journal entry that the signer had seen
    phone: str | None = None  # its name, if they act from one

    @property
    def actor(self) -> str:
        return f"operator:{self.name}"

    @property
    def at_device(self) -> str:
        """Such as "ann", or "ann on phone iPhone"."""
        return f"{self.name} on phone {self.phone}" if self.phone else self.name

    @property
    def proof(self) -> dict[str, JsonValue]:
        return {"signed": self.signed.model_dump()} if self.signed else {}

    def check_key_stands(self, tx: Tx) -> None:
        if self.signed and not signature_stands(tx, self.name, self.signed):
            key = "phone" if self.signed.passkey else "key"
            cause = f"The {key} of {self.name} was revoked or replaced while the action was under way."
            raise Refusal(Code.SIGNATURE_INVALID, cause)

    def must_have_signed(self, cause: str | None = None) -> None:
        if self.signed is None:
            raise Refusal(Code.SIGNATURE_REQUIRED, cause)


@dataclass(frozen=True)
class PairedPhone:
    name: str
    operator: str
    passkey: Passkey


@dataclass
class Pairing:
    """A one-time link and, once a phone has used it, what that phone offers and the code that it shows."""

    operator: str
    secret: str
    expires_at_ns: int
    offer: Offer | None = None
    code: str = ""
    wrong_codes: int = 0


def signature_stands(tx: Tx, operator: str, signed: Signed) -> bool:
    """Whether it is by that operator's present key or, for what a phone may do, by a phone of theirs."""
    row = tx.find(OperatorRow, operator)
    if row is None or row.revoked:
        return False
    if signed.passkey is None:
        return is_signed_by(signed, row.public_key or "")
    phone = read_phones(tx).get(signed.passkey.credential_id)
    is_theirs = phone is not None and phone.operator == operator and is_signed_with(signed, phone.passkey)
    return is_theirs and phone_may(Statement.model_validate_json(signed.statement).action)


def operator_view(row: OperatorRow) -> OperatorView:
    return OperatorView.model_validate(row, from_attributes=True)


def read_agents(tx: Tx) -> dict[str, Caller]:
    return {
        row.token_hash: Caller(
            row.name,
            row.accounts[0],
            row.toolset,
            AgentPolicy.model_validate(row.policy),
            tuple(row.accounts),
        )
        for row in current_agents(tx)
    }


def read_operators(tx: Tx) -> dict[str, OperatorView]:
    return {row.token_hash: operator_view(row) for row in current_operators(tx)}


def read_phones(tx: Tx) -> dict[str, PairedPhone]:
    return {
        row.credential_id: PairedPhone(
            row.name, row.operator, Passkey.model_validate(row, from_attributes=True)
        )
        for row in current_phones(tx)
    }


@dataclass
class Principals:
    agents: dict[str, Caller]
    operators: dict[str, OperatorView]
    phones: dict[str, PairedPhone]  # by credential id

    def follow(self, tx: Tx) -> None:
        """Call this in a transaction that changes an agent, an operator or a phone."""
        changed = Principals(read_agents(tx), read_operators(tx), read_phones(tx))
        tx.after_commit(lambda: vars(self).update(vars(changed)))
