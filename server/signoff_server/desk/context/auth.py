"""From a token to who is calling. An agent's token and an operator's never open each other's doors."""

from dataclasses import replace

from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Caller
from signoff_shared.api.views import OperatorView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.journal import sha256
from signoff_shared.policy import AgentPolicy

_KEYLESS_POLICY = AgentPolicy(read_only=True)


def authenticate_agent(desk: Desk, token: str | None) -> Caller:
    if token is None:
        keyless = desk.config.keyless
        account = keyless.account or next(iter(desk.accounts))
        return Caller(None, account, keyless.toolset, _KEYLESS_POLICY, (account,))
    caller = desk.principals.agents.get(sha256(token))
    if caller is None:
        raise Refusal(Code.CREDENTIAL_INVALID)
    desk.last_seen_ns[caller.agent] = now_ns = desk.clock()
    desk.stalls.note_awake(now_ns)
    return replace(caller, arrived_at_ns=now_ns)


def authenticate_operator(desk: Desk, token: str | None) -> OperatorView:
    operator = desk.principals.operators.get(sha256(token or ""))
    if operator is None:
        raise Refusal(
            Code.CREDENTIAL_INVALID if token else Code.CREDENTIAL_REQUIRED,
            "This needs the token of one of this server's operators. An agent's token works only on /mcp.",
            hint="Check that SIGNOFF_HOME and SIGNOFF_URL agree, or run `signoff operator recover`.",
        )
    return operator


def on_exchange(desk: Desk, caller: Caller, exchange: str) -> Caller | None:
    """The caller, turned to its account on one of ParlayX's exchanges."""
    for name in caller.accounts:
        if name in desk.accounts and exchange in desk.accounts[name].exchanges:
            return replace(caller, account=name)
    return None
