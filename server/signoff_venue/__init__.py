"""All that a package needs to add a venue to Signoff. docs/venues/writing.md says how."""

from signoff_server.core.market import Book, Fees, Hours, Level, Market, PriceRange, Quote
from signoff_server.core.records import (
    Balance,
    Fill,
    MarketQuery,
    Page,
    Payment,
    Position,
    Settlement,
    VenueOrder,
    VenueStatus,
)
from signoff_server.venues.protocol import (
    Accepted,
    Capabilities,
    Connection,
    HasCheckup,
    HasHeartbeat,
    HasPayments,
    HasQuotes,
    HasUnfilledOrders,
    Prepared,
    Refused,
    Unknown,
    Venue,
    bad_cursor,
)
from signoff_server.venues.remote.settings import RemoteSettings, fingerprint
from signoff_server.venues.settings import VenueSettings
from signoff_shared.clock import Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.finding import Finding
from signoff_shared.orders import Terms

__all__ = [
    "Accepted",
    "Balance",
    "Book",
    "Capabilities",
    "Clock",
    "Code",
    "Connection",
    "Fees",
    "Fill",
    "Finding",
    "HasCheckup",
    "HasHeartbeat",
    "HasPayments",
    "HasQuotes",
    "HasUnfilledOrders",
    "Hours",
    "Level",
    "Market",
    "MarketQuery",
    "Page",
    "Payment",
    "Position",
    "Prepared",
    "PriceRange",
    "Quote",
    "Refusal",
    "Refused",
    "RemoteSettings",
    "Settlement",
    "Terms",
    "Unknown",
    "Venue",
    "VenueOrder",
    "VenueSettings",
    "VenueStatus",
    "bad_cursor",
    "fingerprint",
]
