"""A market as ParlayX describes it. Two outcomes on one exchange are one market: its YES and its NO."""

import re
from datetime import datetime
from decimal import Decimal
from typing import Self

import parlayx
from pydantic import BaseModel

from signoff_server.core.market import Fees, Market, PriceRange
from signoff_server.core.records import Ladder
from signoff_server.core.sports import Offer, Outcome, Question
from signoff_server.venues.parlayx.settings import Exchange
from signoff_shared.clock import MILLISECOND_NS
from signoff_shared.money import CENT, MICRO, ONE, ZERO
from signoff_shared.orders import Side

_FINE, _COARSE = Decimal("0.0001"), Decimal("0.001")
_NO_SELL = (
    "ProphetX has no sell, so a bet stands until it settles. To offset one, buy the other side with "
    "`signoff order buy --tif fok`."
)
# ParlayX states no fee before a fill. These are each exchange's highest published rates, for the ticket.
_FEES: dict[Exchange, Fees] = {
    "polymarket": Fees(Decimal("0.05"), ZERO, "variance"),
    "kalshi": Fees(Decimal("0.07"), Decimal("0.035"), "variance", CENT),
    "prophetx": Fees(ZERO, ZERO),
    "limitless": Fees(Decimal("0.03"), ZERO),
}


def nanoseconds(moment: datetime | str) -> int:
    parsed = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return round(parsed.timestamp() * 1000) * MILLISECOND_NS


def exact(number: float) -> Decimal:
    """The digits that ParlayX wrote, which its SDK has read as a float."""
    return Decimal(repr(number)).quantize(MICRO)


class Listing(BaseModel, frozen=True):
    tokens: tuple[str, ...]  # of YES, and of NO if it has one. On Kalshi, the ticker alone
    outcomes: tuple[str, ...] = ("Yes", "No")
    title: str | None = None  # None: the catalogue has never had it
    is_tradable: bool = True
    fixture_ref: str | None = None
    question_ref: str | None = None  # of the question that its YES is one outcome of
    slug: str | None = None
    categories: tuple[str, ...] = ()
    closes_at_ns: int | None = None
    min_resting_count: Decimal | None = None
    prices: tuple[Decimal | None, ...] = ()

    @property
    def ref(self) -> str:
        return self.tokens[0]

    def side_of(self, token: str) -> Side:
        return "yes" if token == self.ref else "no"

    def alone(self, token: str) -> Self:
        """One outcome as a market of its own."""
        name = self.outcomes[self.tokens.index(token)]
        return self.model_copy(update={"tokens": (token,), "outcomes": (name, f"not {name}"), "prices": ()})

    def market(self, exchange: Exchange, ladder: Ladder | None) -> Market:
        tick = _COARSE if exchange == "limitless" else _FINE
        prices = [PriceRange(rung, rung, MICRO) for rung in ladder.prices] if ladder else []
        step = CENT if exchange in ("polymarket", "kalshi") else MICRO
        tokens = zip(("yes_token", "no_token"), self.tokens, strict=False)
        return Market(
            ref=self.ref,
            symbol=self.ref if exchange == "kalshi" else self.symbol,
            title=self.full_title,
            kind="event",
            state="trading" if self.is_tradable else "closed",
            prices=tuple(prices or [PriceRange(tick, ONE - tick, tick)]),
            fees=_FEES[exchange],
            count_step=step,
            min_count=step,
            min_resting_count=self.min_resting_count,
            takes_fok_buys=exchange != "polymarket",
            sizes_buys_in_cash=exchange == "prophetx",
            why_no_close=_NO_SELL if exchange == "prophetx" else None,
            closes_at_ns=self.closes_at_ns,
            aliases={} if exchange == "kalshi" else dict(tokens) | ({"slug": self.slug} if self.slug else {}),
            categories=self.categories,
            outcomes=self.outcomes,
            indicative_prices=self.prices,
            event_ref=self.fixture_ref,
            exclusive_set=self.question_ref,
        )

    @property
    def symbol(self) -> str:
        words = re.findall(r"\w+", f"{self.outcomes[0]} {self.title}" if self.title else "unlisted")
        return self.slug or f"{'-'.join(words).upper()[:32].rstrip('-')}-{self.ref[-6:]}"

    @property
    def full_title(self) -> str:
        """A ticket says YES or NO, so the title begins with what those mean."""
        if self.title is None:
            return f"Not in ParlayX's catalogue: {self.ref}"
        yes, no = self.outcomes
        return (
            self.title
            if (yes.lower(), no.lower()) == ("yes", "no")
            else f"YES = {yes}, NO = {no}. {self.title}"
        )


def question_of(market: parlayx.EventMarket) -> Question:
    outcomes = tuple(Outcome(each.name, tuple(map(_offer, each.listings))) for each in market.outcomes)
    return Question(market.id, market.title, market.line, outcomes)


def _offer(listing: parlayx.PolymarketListing | parlayx.KalshiListing | parlayx.ProphetXListing) -> Offer:
    if isinstance(listing, parlayx.KalshiListing):
        return Offer("kalshi", listing.ticker, "yes" if listing.side == "YES" else "no", listing.executable)
    ref = listing.token_id if isinstance(listing, parlayx.PolymarketListing) else listing.strike_id
    return Offer(listing.venue.lower(), ref, None, listing.executable)


def listings_in(
    question: Question, exchange: Exchange, fixture_ref: str | None, fixture: str | None
) -> list[Listing]:
    offers = [
        (each.name, offer)
        for each in question.outcomes
        for offer in each.offers
        if offer.exchange == exchange
    ]
    line = f" {question.line}" if question.line and question.line not in question.title else ""
    title = (
        f"{fixture}: {question.title}{line}"
        if fixture and fixture not in question.title
        else question.title + line
    )

    def listing(tokens: tuple[str, ...], yes: str | None, no: str | None) -> Listing:
        return Listing(
            tokens=tokens,
            outcomes=(yes or f"not {no}", no or f"not {yes}"),
            title=title,
            is_tradable=any(offer.is_tradable for _, offer in offers if offer.ref in tokens),
            fixture_ref=fixture_ref,
            question_ref=question.ref if yes else None,
        )

    if exchange == "kalshi":
        names = {(offer.ref, offer.side): name for name, offer in offers}
        tickers = dict.fromkeys(offer.ref for _, offer in offers)
        return [listing((each,), names.get((each, "yes")), names.get((each, "no"))) for each in tickers]
    if len(question.outcomes) == 2 and [name for name, _ in offers] == [
        each.name for each in question.outcomes
    ]:
        (yes, first), (no, second) = sorted(offers, key=lambda pair: pair[0].lower() == "no")
        return [listing((first.ref, second.ref), yes, no)]
    return [listing((offer.ref,), name, None) for name, offer in offers]


def limitless_listings(market: parlayx.models.LimitlessMarket) -> list[Listing]:
    outcomes = sorted(market.outcomes, key=lambda each: each.name.lower() == "no")
    listing = Listing(
        tokens=tuple(each.token_id for each in outcomes),
        outcomes=tuple(each.name for each in outcomes),
        title=market.title,
        slug=market.market_slug,
        categories=tuple(market.categories),
        closes_at_ns=nanoseconds(market.expires_at) if market.expires_at else None,
        min_resting_count=Decimal(market.min_size) if market.min_size else None,
        prices=tuple(None if each.price is None else exact(each.price) for each in outcomes),
    )
    return [listing] if len(outcomes) == 2 else [listing.alone(token) for token in listing.tokens]
