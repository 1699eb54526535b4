"""What the wallet holds. A token whose market has resolved is not a position, but winnings to redeem.

The list of positions hides dust and inactive markets. So a token that leaves it is looked up in the wallet.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from signoff_server.core.records import Position, Settlement
from signoff_server.venues.polymarket.catalogue import Catalogue
from signoff_server.venues.polymarket.hosts import Hosts
from signoff_server.venues.polymarket.position_list import PositionList
from signoff_server.venues.polymarket.rows import Holding
from signoff_server.venues.polymarket.session import DUST, Session
from signoff_shared.clock import MINUTE_NS, SECOND_NS, Clock
from signoff_shared.money import MICRO, ZERO
from signoff_shared.orders import on_side

_COUNT_KEPT_NS, _DUST_KEPT_NS = 15 * SECOND_NS, 5 * MINUTE_NS


@dataclass(frozen=True)
class _Payout:
    market_ref: str
    price: Decimal  # of the token
    noticed_at_ns: int


@dataclass(frozen=True)
class _Hidden:
    market_ref: str
    count: Decimal
    read_at_ns: int

    def is_stale(self, now_ns: int) -> bool:
        return not 0 <= now_ns - self.read_at_ns < (_DUST_KEPT_NS if self.count < DUST else _COUNT_KEPT_NS)


class Holdings:
    def __init__(self, hosts: Hosts, session: Session, catalogue: Catalogue, clock: Clock) -> None:
        self._hosts, self._session, self._catalogue, self._clock = hosts, session, catalogue, clock
        self._list, self._outcomes = PositionList(hosts, session.signer.wallet, clock), catalogue.outcomes
        self.odd = self._list.odd
        self._read_at_ns: int | None = None
        # All by token.
        self._listed: dict[str, Holding] = {}
        self._hidden: dict[str, _Hidden] = {}
        self._payouts: dict[str, _Payout] = {}
        self._followed: dict[str, str] = {}  # the market of each whose end Signoff must learn

    async def positions(self) -> list[Position]:
        await self._read()
        return await self._positions()

    async def positions_in(self, market_refs: list[str]) -> list[Position]:
        """It is also how Signoff learns of a bet that was lost or redeemed while it was down."""
        await self._catalogue.known(ref for ref in market_refs if not self._outcomes.tokens_of(ref))
        for ref in market_refs:
            for token in self._outcomes.tokens_of(ref).values():
                if payout := self._payouts.get(token):  # it is still held, so its settlement is given again
                    self._payouts[token] = replace(payout, noticed_at_ns=self._clock())
                else:
                    self._followed[token] = ref
        await self._follow()
        return [position for position in await self._positions() if position.market_ref in market_refs]

    async def unredeemed_usd(self) -> Decimal:
        """From the read that has just given the positions, if there was one, so that nothing counts twice."""
        if self._read_at_ns is None or not 0 <= self._clock() - self._read_at_ns < SECOND_NS:
            await self._read()
        counts = {token: hidden.count for token, hidden in self._hidden.items()}
        counts |= {token: row.current_size for token, row in self._listed.items()}
        won = (count * paid.price for token, count in counts.items() if (paid := self._payouts.get(token)))
        return sum(won, ZERO).quantize(MICRO)

    async def settlements(self, since_ns: int) -> list[Settlement]:
        """Dated when they are noticed, so that none that the venue reports late falls before `since_ns`."""
        await self._read()
        by_market = {
            paid.market_ref: Settlement(paid.market_ref, on_side(paid.price, side), paid.noticed_at_ns)
            for token, paid in self._payouts.items()
            # A market that has never been read is in no ledger.
            if paid.noticed_at_ns >= since_ns and (side := self._outcomes.side_of(paid.market_ref, token))
        }
        return sorted(by_market.values(), key=lambda settlement: settlement.at_ns)

    def has_resolved(self, market_ref: str) -> bool:
        return any(token in self._payouts for token in self._outcomes.tokens_of(market_ref).values())

    async def _read(self) -> None:
        self._listed = await self._list.read()
        open_rows = [row for row in self._listed.values() if not row.redeemable]
        await self._catalogue.sides(row.named for row in open_rows)
        self._followed |= {row.token_id: row.condition_id for row in open_rows}
        await self._follow()
        self._read_at_ns = self._clock()

    async def _follow(self) -> None:
        redeemable = {token: row.condition_id for token, row in self._listed.items() if self._may_pay(row)}
        self._hidden = {token: each for token, each in self._hidden.items() if token not in self._listed}
        due = {
            token: ref
            for token, ref in self._followed.items()
            if token not in self._listed
            and (token not in self._hidden or self._hidden[token].is_stale(self._clock()))
        }
        await self._learn_payouts(redeemable | due)
        await self._learn_payouts_from_gamma(due)
        for token in redeemable.keys() & self._payouts.keys():
            if self._payouts[token].price:  # if it leaves the list, it may be hidden and not redeemed
                self._followed[token] = redeemable[token]
            else:
                self._followed.pop(token, None)
        await asyncio.gather(*(self._look_up(token, ref) for token, ref in due.items()))

    def _may_pay(self, row: Holding) -> bool:
        """A bet that was lost before Signoff knew of it needs no price."""
        return bool(row.redeemable) and (not row.is_lost or row.token_id in self._followed)

    async def _look_up(self, token: str, market_ref: str) -> None:
        is_lost = token in self._payouts and not self._payouts[token].price
        if not is_lost and (count := await self._session.shares(token)):
            self._hidden[token] = _Hidden(market_ref, count, self._clock())
        else:
            self._hidden.pop(token, None)
            self._followed.pop(token, None)

    async def _learn_payouts(self, markets: Mapping[str, str]) -> None:
        unpaid = [token for token in markets if token not in self._payouts]
        async for fact in self._hosts.token_facts(unpaid):
            if fact.resolved and fact.final_price is not None and fact.token_id in markets:
                self._note_payout(fact.token_id, markets[fact.token_id], fact.final_price)

    async def _learn_payouts_from_gamma(self, markets: Mapping[str, str]) -> None:
        """The Data API may not serve an inactive market at all."""
        unpaid = {token: ref for token, ref in markets.items() if token not in self._payouts}
        listings = await self._catalogue.recent(unpaid.values())
        for token, ref in unpaid.items():
            yes_price = listings[ref].settled_price if ref in listings else None
            if yes_price is not None and (side := self._outcomes.side_of(ref, token)):
                self._note_payout(token, ref, on_side(yes_price, side))

    def _note_payout(self, token: str, market_ref: str, price: Decimal) -> None:
        self._payouts.setdefault(token, _Payout(market_ref, price, self._clock()))

    async def _positions(self) -> list[Position]:
        rows = [
            row
            for token, row in self._listed.items()
            if token not in self._payouts and (not row.redeemable or self._may_pay(row))
        ]
        sides = await self._catalogue.sides(row.named for row in rows)
        listed = [
            Position(
                row.condition_id,
                sides[row.token_id],
                row.current_size.quantize(MICRO),
                average_price=_unless_zero(row.avg_price),  # zero: the shares were not bought
                mark=_unless_zero(row.current_price),  # zero: it has never been priced
            )
            for row in rows
            if row.token_id in sides
        ]
        return listed + [
            Position(hidden.market_ref, side, hidden.count, None)
            for token, hidden in self._hidden.items()
            if token not in self._payouts
            and token not in self._listed
            and (side := self._outcomes.side_of(hidden.market_ref, token))
        ]


def _unless_zero(price: Decimal | None) -> Decimal | None:
    return price.quantize(MICRO) if price else None
