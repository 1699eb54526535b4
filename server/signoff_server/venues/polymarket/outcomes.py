"""Which token is a market's YES. Only Gamma's order says so of Up and Down, and that order can change."""

from collections.abc import Iterable, Mapping

from signoff_server.venues.polymarket.hosts import Hosts
from signoff_server.venues.polymarket.listing import Listing
from signoff_server.venues.polymarket.rows import NamedToken
from signoff_shared.orders import Side

_SIDES: tuple[Side, Side] = ("yes", "no")


class Outcomes:
    """The first naming of a market's tokens stands."""

    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        self._tokens: dict[str, dict[Side, str]] = {}

    def pin(self, aliases: Mapping[str, Mapping[str, str]]) -> None:
        for ref, names in aliases.items():
            self._tokens[ref] = {side: names[f"{side}_token"] for side in _SIDES if f"{side}_token" in names}

    def tokens_of(self, market_ref: str) -> dict[Side, str]:
        return self._tokens.get(market_ref, {})

    def side_of(self, market_ref: str, token: str) -> Side | None:
        return next((side for side, its in self.tokens_of(market_ref).items() if its == token), None)

    def faced(self, listing: Listing) -> Listing | None:
        """The way round that it was first seen. `None` if it now has other tokens."""
        for each in (listing, listing.turned()):
            if self.tokens_of(listing.ref).items() <= each.tokens.items():
                self._tokens[listing.ref] = each.tokens
                return each
        return None

    async def name_unlisted(self, named: Iterable[NamedToken]) -> None:
        """For markets that Gamma lacks: by the token's label, or else by its place on the chain."""
        new = {
            each.token: each
            for each in named
            if len(self.tokens_of(each.market_ref)) < 2 and not self.side_of(each.market_ref, each.token)
        }
        facts = {fact.token_id: fact async for fact in self._hosts.token_facts(list(new))}
        for token, each in new.items():
            fact = facts.get(token)
            label = (each.label or (fact and fact.outcome) or "").lower()
            is_no = label == "no" or (label != "yes" and fact is not None and fact.outcome_index == 1)
            tokens = self._tokens.setdefault(each.market_ref, {})
            free = [side for side in (_SIDES[::-1] if is_no else _SIDES) if side not in tokens]
            if free and token not in tokens.values():
                tokens[free[0]] = token
