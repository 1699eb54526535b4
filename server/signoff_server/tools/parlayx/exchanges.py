"""ParlayX's four exchanges: which account a prefix means, who may trade there, and its markets' ids."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from signoff_server.core.market import Names
from signoff_server.desk.context.auth import on_exchange
from signoff_server.desk.marketdata.markets import Ability
from signoff_server.desk.queries.order_chains import OrderChains
from signoff_server.tools.registry import Call, Effect, Handler, Tool, tool
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import Side
from signoff_shared.text import clip

_FIND_MARKETS = "list_event_markets, lookup_market and limitless_list_markets give the ids."


@dataclass(frozen=True)
class Exchange:
    name: str
    title: str
    amends_in_place: bool = True  # else a replacement is a new order with a new id

    def turn(self, call: Call) -> Call:
        """The call, about the caller's account on this exchange."""
        if (caller := on_exchange(call.desk, call.caller, self.name)) is None:
            raise self._no_account()
        return replace(call, caller=caller)

    def serves(self, call: Call) -> bool:
        return on_exchange(call.desk, call.caller, self.name) is not None

    def chains(self, call: Call) -> OrderChains:
        return OrderChains(call.desk, call.caller, joins=self.amends_in_place)

    def closed_to(self, call: Call) -> Refusal | None:
        """Both the agent and its account here must allow trading."""
        if call.caller.policy.read_only:
            return Refusal(Code.READ_ONLY)
        if not self.serves(call):
            return self._no_account()
        return None if self.turn(call).about.can_trade else Refusal(Code.TRADING_DISABLED)

    def tool(self, title: str, effect: Effect = "reads", advice: str = "") -> Callable[[Handler], Tool]:
        """As the registry's `tool`, with the prefix. The handler's call is about this exchange's account."""

        def make(handle: Handler) -> Tool:
            plain = tool(title, "read" if effect == "reads" else "write", effect=effect)(handle)
            return replace(
                plain,
                name=f"{self.name}_{plain.name}",
                title=f"{self.title}: {title}",
                description=plain.description + advice,
                handle=lambda call, args: handle(self.turn(call), args),
                gate=None if effect == "reads" else self.closed_to,
            )

        return make

    def _no_account(self) -> Refusal:
        hint = "Only an operator can give it one."
        return Refusal(Code.TRADING_DISABLED, f"This credential has no {self.title} account.", hint=hint)


POLYMARKET = Exchange("polymarket", "Polymarket")
KALSHI = Exchange("kalshi", "Kalshi")
PROPHETX = Exchange("prophetx", "ProphetX")
LIMITLESS = Exchange("limitless", "Limitless", amends_in_place=False)
EXCHANGES = (POLYMARKET, KALSHI, PROPHETX, LIMITLESS)


def closed_everywhere(call: Call) -> Refusal | None:
    refusals = [exchange.closed_to(call) for exchange in EXCHANGES if exchange.serves(call)]
    return None if None in refusals else next(iter(refusals), Refusal(Code.TRADING_DISABLED))


@dataclass(frozen=True)
class Place:
    """A market, or one side of it."""

    market: Names
    side: Side | None = None

    def holds(self, instrument_id: int, side: Side) -> bool:
        return instrument_id == self.market.instrument_id and self.side in (None, side)


async def find_market(call: Call, value: str, alias: str | None = None) -> Names:
    """A simulated market has no aliases, so its symbol stands for each."""
    missing = partial(Refusal, Code.NOT_FOUND, f"No event market has the id {clip(value, 100)}.")
    try:
        has_aliases = call.markets.offers(Ability.ALIASES)
        names = await call.markets.find_instrument(value, alias if has_aliases else None)
    except Refusal as refusal:
        raise (missing(hint=_FIND_MARKETS) if refusal.code is Code.NOT_FOUND else refusal) from None
    if names.kind != "event":
        raise missing(hint=_FIND_MARKETS)
    return names


def token_of(market: Names, side: Side) -> str:
    return market.aliases.get(f"{side}_token", f"{market.ref}:{side.upper()}")


async def find_token(call: Call, token: str) -> tuple[Names, Side]:
    """A Polymarket or Limitless token, or a ProphetX strike."""
    if call.markets.offers(Ability.ALIASES):
        market = await find_market(call, token, "token")
        return market, "no" if token == token_of(market, "no") else "yes"
    symbol, _, side = token.rpartition(":")
    if side not in ("YES", "NO"):
        cause = "On a simulated account a tokenId is a symbol and a side, such as FED-CUT-1:YES."
        raise Refusal(Code.NOT_FOUND, cause, hint=_FIND_MARKETS)
    return await find_market(call, symbol), "yes" if side == "YES" else "no"
