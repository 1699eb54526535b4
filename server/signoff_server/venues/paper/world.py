"""The venue at one moment: its state, its resting orders, its model and its file."""

from decimal import Decimal

from signoff_server.core.market import Market
from signoff_server.core.payoff import PAYOFFS
from signoff_server.venues.paper import hours
from signoff_server.venues.paper.blotter import Blotter
from signoff_server.venues.paper.catalogue import market_of
from signoff_server.venues.paper.file import PaperFile
from signoff_server.venues.paper.model import QUOTE_EVERY_NS, Model, floor_to
from signoff_server.venues.paper.settings import PaperSettings
from signoff_server.venues.paper.state import Listing, State
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal


class World(Blotter):
    noun = "paper venue"

    def __init__(self, file: PaperFile, state: State, settings: PaperSettings, present_ns: int) -> None:
        super().__init__(file, state)
        self.present_ns = present_ns  # ahead of `now_ns` only while catching up
        frozen_at_ns = None if settings.moves else floor_to(state.born_at_ns, QUOTE_EVERY_NS)
        self.model = Model(settings.seed, frozen_at_ns)
        self.moves = settings.moves

    def trading(self) -> list[Listing]:
        return [listing for listing in self.state.listings.values() if listing.ended_at_ns is None]

    def listing(self, market_ref: str) -> Listing:
        """A market that is trading or has ended."""
        if listing := self.state.listings.get(market_ref):
            return listing
        if archived := self.file.archive.under(market_ref):
            return archived[0]
        raise Refusal(Code.NOT_FOUND, "The paper venue has no such market.")

    def market(self, listing: Listing) -> Market:
        days = hours.coming_days(self.now_ns) if listing.series.keeps_hours else None
        return market_of(listing.stem, listing.number, self.state.born_at_ns, listing.final_price, days)

    def is_shut(self, listing: Listing) -> bool:
        return listing.series.keeps_hours and hours.is_shut(self.now_ns)

    def is_margined(self, market_ref: str) -> bool:
        return PAYOFFS[self.listing(market_ref).series.kind].is_margined

    def mark(self, listing: Listing) -> Decimal:
        if listing.final_price is not None:
            return listing.final_price
        return self.model.mark(listing, self.now_ns)
