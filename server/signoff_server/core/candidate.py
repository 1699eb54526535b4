"""An order that is being judged, with its market, book and position."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from signoff_server.core.exposure import Commitment, Exposure
from signoff_server.core.market import Book, Level, Market
from signoff_server.core.marks import Pricing
from signoff_server.core.valuation import execution
from signoff_shared.clock import SECOND_NS
from signoff_shared.money import ZERO
from signoff_shared.orders import Terms, on_side

QUOTE_STALE_NS = 30 * SECOND_NS


@dataclass(frozen=True)
class Candidate:
    """One leg, with the market as it stands."""

    terms: Terms
    book: Book | None
    exposure: Exposure
    pricing: Pricing | None  # None: the venue did not answer
    free_cash_usd: Decimal | None = None  # that no other request claims. Read only for what is outright

    @property
    def mark(self) -> Decimal | None:
        """Of the order's side."""
        mark = self.pricing.mark if self.pricing else None
        return on_side(mark.price, self.terms.side) if mark else None

    @property
    def is_quoted(self) -> bool:
        """An old mark is no quote. On a venue that has no book, its own mark stands in for one."""
        if self.book is None:
            pricing = self.pricing
            return bool(pricing and pricing.mark and pricing.mark.at_ns == pricing.quoted_at_ns)
        return bool(self.book.bids or self.book.asks) or self.book.venue_mark is not None

    @property
    def market(self) -> Market:
        return self.exposure.market

    @cached_property
    def facing(self) -> list[Level]:
        return self.market.facing(self.book, self.terms.side, self.terms.action) if self.book else []

    @cached_property
    def fills(self) -> list[Level]:
        """What would fill at once."""
        return execution(self.market, self.terms, self.book).fills if self.book else []

    @cached_property
    def expected_price(self) -> Decimal:
        """The average, if what does not fill at once fills at the limit."""
        saved = sum(((self.terms.limit_price - fill.price) * fill.count for fill in self.fills), ZERO)
        return self.terms.limit_price - saved / self.terms.count

    @property
    def expected_fee_usd(self) -> Decimal:
        return self.market.fee_usd(self.terms.count, self.expected_price, is_maker=not self.fills)

    @property
    def received_count(self) -> Decimal:
        """Of a buy, after any fee in the coin."""
        return self.market.received_count(self.terms.count, is_maker=not self.fills)

    def exposure_after(self, agent: str, earlier_in_batch: list["Candidate"]) -> Exposure:
        exposure = self.exposure
        for earlier in earlier_in_batch:
            if earlier.terms.instrument_id == self.terms.instrument_id:
                exposure = exposure.including(Commitment.of(agent, earlier.terms))
        return exposure

    def replaces_order_of(self, agent: str) -> bool:
        replaced = self.terms.replaces_order_id
        owners = (other.agent for other in self.exposure.commitments if other.order_id == replaced)
        return replaced is not None and agent in owners

    def fresh_mark(self, now_ns: int) -> Decimal | None:
        is_fresh = self.pricing and now_ns - self.pricing.quoted_at_ns <= QUOTE_STALE_NS
        return self.mark if is_fresh and self.is_quoted else None
