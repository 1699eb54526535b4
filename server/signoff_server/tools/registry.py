"""What a toolset is made of, and the checks that every call passes, whichever toolset it belongs to."""

import logging
import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel

from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Caller
from signoff_server.desk.marketdata.markets import Ability, About, MarketData
from signoff_server.desk.queries.portfolio import Portfolio
from signoff_server.tools.arguments import Arguments
from signoff_shared.codes import Code
from signoff_shared.errors import Problem, Refusal
from signoff_shared.text import clip, did_you_mean

log = logging.getLogger(__name__)

MOST_WAIT_S = 50  # most clients give up on a call after a minute

Access = Literal["keyless", "read", "write"]
# What a client is told that a call does. A cancel is destructive and idempotent; placing is neither.
Effect = Literal["reads", "places", "cancels"]


@dataclass(frozen=True)
class Call:
    desk: Desk
    caller: Caller
    turned_away: Refusal | None = None
    most_wait_s: float = MOST_WAIT_S  # for a decision, before the caller's client would give up

    @property
    def account(self) -> str:
        return self.caller.account

    @cached_property
    def markets(self) -> MarketData:
        return MarketData(self.desk, self.account)

    @cached_property
    def portfolio(self) -> Portfolio:
        return Portfolio(self.desk, self.caller)

    @property
    def about(self) -> About:
        return self.markets.about


Handler = Callable[[Call, Any], Awaitable[BaseModel]]
Gate = Callable[[Call], Refusal | None]


@dataclass(frozen=True)
class Tool:
    name: str
    title: str
    description: str
    access: Access
    effect: Effect
    needs: Ability | None
    arguments: type[Arguments]
    result: type[BaseModel]
    handle: Handler
    gate: Gate | None = None  # a further reason to hide and refuse it

    def barrier(self, call: Call) -> Refusal | None:
        """Why this caller may not use the tool."""
        if self.access != "keyless" and call.caller.name is None:
            return Refusal(Code.CREDENTIAL_REQUIRED)
        if self.access == "write" and call.caller.policy.read_only:
            return Refusal(Code.READ_ONLY)
        return self._unsupported(call)

    def is_listed(self, call: Call) -> bool:
        """A keyless client also sees the tools that need a token, and so learns to ask for one."""
        return not (self._unsupported(call) if call.caller.name is None else self.barrier(call))

    def _unsupported(self, call: Call) -> Refusal | None:
        if self.gate and (refusal := self.gate(call)):
            return refusal
        if self.needs is None or call.markets.offers(self.needs):
            return None
        return Refusal(Code.NOT_SUPPORTED, f"The {call.about.venue} venue cannot serve {self.name}.")


def tool(
    title: str, access: Access, *, effect: Effect = "reads", needs: Ability | None = None
) -> Callable[[Handler], Tool]:
    """Make a tool of `async def name(call, args)`. Its docstring and annotations are what agents see."""

    def make(handle: Handler) -> Tool:
        hints, description = get_type_hints(handle), " ".join((handle.__doc__ or "").split())
        arguments, result = hints["args"], hints["return"]
        return Tool(handle.__name__, title, description, access, effect, needs, arguments, result, handle)

    return make


@dataclass(frozen=True)
class Resource:
    """A JSON document that any caller may read."""

    uri: str
    title: str
    description: str
    read: Callable[[Call], Awaitable[BaseModel]]


@dataclass(frozen=True)
class Toolset:
    tools: Sequence[Tool]
    resources: Sequence[Resource]
    restate: Callable[[Problem], BaseModel]  # a refusal, in the toolset's own names and units
    most_wait_s: float = MOST_WAIT_S  # unless the client says how long it can wait

    def has(self, name: str) -> bool:
        return any(each.name == name for each in self.tools)

    async def answer(self, call: Call, name: str, sent: dict[str, Any]) -> tuple[BaseModel, bool]:
        """The result, and whether it is an error. It never raises."""
        try:
            found = self.find(call, name)
            if barrier := call.turned_away or found.barrier(call):
                raise barrier
            return await found.handle(call, found.arguments.read(sent)), False
        except Exception as error:
            return self.restate(logged(error, call.caller.name, name)), True

    def find(self, call: Call, name: str) -> Tool:
        if found := next((each for each in self.tools if each.name == name), None):
            return found
        advice = did_you_mean(name, (each.name for each in self.tools if each.is_listed(call)))
        raise Refusal(Code.UNKNOWN_TOOL, f"There is no tool named {clip(name, 60)}.{advice}")


def logged(error: Exception, agent: str | None, doing: str) -> Problem:
    """A failure, under an id that finds it in the log. An unexpected one's text stays in the log."""
    correlation_id = secrets.token_hex(8)
    refusal = error if isinstance(error, Refusal) else Refusal(Code.INTERNAL_ERROR)
    fields = {"correlation_id": correlation_id, "agent": agent, "call": clip(doing, 60), "code": refusal.code}
    level, cause = (logging.INFO, None) if refusal is error else (logging.ERROR, error)
    log.log(level, "%(correlation_id)s: %(agent)s, %(call)s: %(code)s", fields, extra=fields, exc_info=cause)
    return refusal.problem(correlation_id)
