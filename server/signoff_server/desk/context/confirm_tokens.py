"""Confirm tokens. They live in memory: a restart only makes an agent stage again."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from signoff_server.core.intent import Intent, differences
from signoff_shared.clock import SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

TOKEN_LIFE_NS = 60 * SECOND_NS
MOST_TOKENS_PER_AGENT = 1000
_STAGE_AGAIN = "Nothing was placed with it. Stage the order again, and place it with the new token."


@dataclass(frozen=True)
class _Staged:
    intent: Intent
    expires_at_ns: int
    set_back_ns: int  # how far the clock had been set back when it was staged


class ConfirmTokens:
    def __init__(self, set_back_ns: Callable[[], int]) -> None:
        self._set_back_ns = set_back_ns
        self._by_agent: dict[str, dict[str, _Staged]] = defaultdict(dict)

    def issue(self, agent: str, token: str, intent: Intent, now_ns: int) -> int:
        """Returns when it expires."""
        staged = self._by_agent[agent]
        staged[token] = _Staged(intent, now_ns + TOKEN_LIFE_NS, self._set_back_ns())
        if len(staged) > MOST_TOKENS_PER_AGENT:
            del staged[next(iter(staged))]
        return now_ns + TOKEN_LIFE_NS

    def intent_of(self, agent: str, token: str) -> Intent:
        return self._staged(agent, token).intent

    def _staged(self, agent: str, token: str) -> _Staged:
        staged = self._by_agent[agent].get(token)
        if staged is None:
            cause = (
                "This confirm token was not issued to this agent, dates from before a restart, "
                f"or is not among its latest {MOST_TOKENS_PER_AGENT:,}."
            )
            raise Refusal(Code.CONFIRM_TOKEN_INVALID, cause, hint=_STAGE_AGAIN, reason="unknown")
        return staged

    def check(self, agent: str, token: str, intent: Intent, now_ns: int) -> None:
        """That it is unspent is the store's to say: the request that spends it records it."""
        staged = self._staged(agent, token)
        if now_ns + self._set_back_ns() - staged.set_back_ns >= staged.expires_at_ns:
            cause = f"This confirm token has expired. One lasts {TOKEN_LIFE_NS // SECOND_NS} s."
            raise Refusal(Code.CONFIRM_TOKEN_INVALID, cause, hint=_STAGE_AGAIN, reason="expired")
        if changed := differences([staged.intent.fields()], [intent.fields()]):
            raise Refusal(
                Code.CONFIRM_TOKEN_INVALID,
                f"This confirm token is bound to a different {', '.join(changed)}.",
                hint="Send exactly the fields that you staged, or stage the order again.",
                reason="fields_differ",
                fields=list(changed),
            )

    def issued_at_ns(self, agent: str, token: str | None) -> int | None:
        staged = self._by_agent[agent].get(token or "")
        return staged.expires_at_ns - TOKEN_LIFE_NS if staged else None

    def expire_in(self, instrument_id: int, now_ns: int) -> None:
        for staged in self._by_agent.values():
            for token, each in staged.items():
                if each.intent.instrument_id == instrument_id:
                    staged[token] = replace(each, expires_at_ns=min(each.expires_at_ns, now_ns))

    def forget(self, agent: str, token: str) -> None:
        self._by_agent[agent].pop(token, None)
