"""Replay who could sign and what they set, from the journal alone."""

from signoff_shared.api import actions
from signoff_shared.api.actions import AnyAction, Signed, Statement
from signoff_shared.api.phones import Passkey
from signoff_shared.journal import Entry
from signoff_shared.passkeys import is_signed_with, phone_may
from signoff_shared.policy import AccountLimits, AgentPolicy, DeskLimits, Scope, Settings, changed, loosens
from signoff_shared.signing import is_signed_by

# The entries that only a signature can make, and the action that it must be on.
_SIGNED_AS = {
    "flatten.started": "flatten",
    "resume": "resume",
    "cash.explained": "explain_cash",
    "agent.added": "add_agent",
    "agent.rotated": "rotate_agent",
    "operator.added": "add_operator",
    "operator.revoked": "revoke_operator",
    "operator.recovered": "recover",
    "phone.paired": "pair_phone",
}


class Flaw(Exception):
    """What is wrong with the entry being read."""


def require(is_sound: object, problem: str) -> None:
    if not is_sound:
        raise Flaw(problem)


class Authority:
    def __init__(self, hashes: list[str]) -> None:
        self.nonces: set[str] = set()
        self.keys: dict[str, tuple[str | None, str | None]] = {}  # each operator's own, and for recovery
        self._phones: dict[str, tuple[str, Passkey]] = {}  # by credential id, each with its operator
        self.policies: dict[str | None, AgentPolicy] = {}
        self.accounts: dict[str, set[str | None]] = {}  # each agent's
        self.desk_limits = DeskLimits()
        self._account_limits: dict[str, AccountLimits] = {}
        self._server_id = ""
        self._hashes = hashes

    def check(self, entry: Entry) -> AnyAction | None:
        """Returns the action that was signed for this entry, if it has a signature."""
        require(
            (entry.seq == 1) == (entry.kind == "server.created"), "Only the first entry creates a server."
        )
        action = self._signed_action(entry) if "signed" in entry.data else None
        if entry.kind in _SIGNED_AS:
            require(
                action and action.do == _SIGNED_AS[entry.kind], "It needs a signature, and has none for it."
            )
        data, operator = entry.data, entry.actor.removeprefix("operator:")
        match entry.kind, action:
            case "server.created", _:
                self._server_id = str(data["server_id"])
                self.keys[str(data["operator"])] = (str(data["public_key"]), str(data["recovery_key"]))
            case "operator.added", actions.AddOperator() as added:
                self.keys[added.name] = (added.public_key, added.recovery_key)
            case "operator.recovered", actions.Recover() as recovered:
                self.keys[operator] = (recovered.public_key, recovered.recovery_key)
                self._drop_phones_of(operator)
            case "operator.revoked", actions.RevokeOperator() as revoked:
                del self.keys[revoked.name]
                self._drop_phones_of(revoked.name)
            case "phone.paired", actions.PairPhone(passkey=passkey):
                self._phones[passkey.credential_id] = (operator, passkey)
            case "phone.revoked", _:
                del self._phones[str(data["credential_id"])]
            case "resume", actions.Resume() as resumed:
                scope = Scope(agent=entry.agent, account=entry.account)
                require(resumed.scope == scope, "Its signature resumes something else.")
            case "agent.added", actions.AddAgent() as agent:
                require(agent.name == entry.agent, "Its signature adds another agent.")
                self.policies[agent.name] = agent.policy
                self.accounts[agent.name] = {agent.account or entry.account, *agent.more_accounts}
            case "agent.changed", _:
                asked = (
                    action if isinstance(action, actions.SetAgent) and action.name == entry.agent else None
                )
                self.policies[entry.agent] = _after(self.policies[entry.agent], data["policy"], asked)
                if "accounts" in data:
                    is_signed = asked and data["accounts"] == asked.accounts
                    require(is_signed, "It moves an agent, and has no signature for that move.")
                if asked and asked.accounts:
                    self.accounts[asked.name] = {*asked.accounts}
            case "agent.revoked", _:
                del self.policies[entry.agent]
            case "limits.changed", _:
                self._follow_limits(entry, action)
        return action

    def _drop_phones_of(self, operator: str) -> None:
        self._phones = {key: phone for key, phone in self._phones.items() if phone[0] != operator}

    def _follow_limits(self, entry: Entry, action: AnyAction | None) -> None:
        asked = action if isinstance(action, actions.SetLimits) and action.account == entry.account else None
        if entry.account is None:
            self.desk_limits = _after(self.desk_limits, entry.data["limits"], asked)
        else:
            before = self._account_limits.get(entry.account, AccountLimits())
            self._account_limits[entry.account] = _after(before, entry.data["limits"], asked)

    def _signed_action(self, entry: Entry) -> AnyAction:
        signed = Signed.model_validate(entry.data["signed"])
        statement = Statement.model_validate_json(signed.statement)
        is_recovery = isinstance(statement.action, actions.Recover)
        if signed.passkey:
            owner, passkey = self._phones.get(signed.passkey.credential_id, (None, None))
            is_theirs = owner == statement.operator and passkey and is_signed_with(signed, passkey)
            require(is_theirs, f"Its signature is not that of a phone that {statement.operator} had paired.")
            require(phone_may(statement.action), "A phone signed it, and a phone may not do that.")
        else:
            key = self.keys.get(statement.operator, (None, None))[is_recovery]
            is_theirs = key is not None and is_signed_by(signed, key)
            require(is_theirs, f"Its signature is not that of {statement.operator}'s key.")
        require(entry.actor == f"operator:{statement.operator}", "It names another operator than its signer.")
        require(statement.server_id == self._server_id, "Its signature is for another server.")
        require(statement.nonce not in self.nonces, "Its signature was used before.")
        if not is_recovery:
            head = statement.head
            is_ours = head and 0 < head.seq < len(self._hashes) and self._hashes[head.seq] == head.hash
            require(is_ours, "Its signer saw another journal: an earlier entry was rewritten.")
        self.nonces.add(statement.nonce)
        return statement.action


def _after(
    before: Settings, recorded: object, asked: actions.SetAgent | actions.SetLimits | None
) -> Settings:
    after = before.model_validate(recorded)
    if asked:
        require(after == changed(before, asked.changes), "It is not the change that was signed.")
    else:
        require(not loosens(before, after), "It loosens a limit, and has no signature for that.")
    return after
