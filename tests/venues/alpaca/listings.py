"""What the stand-in lists. The names are real and the prices are made up."""

from dataclasses import dataclass, field
from decimal import Decimal
from uuid import uuid4

AAPL = "AAPL"  # bid 199.98, ask 200.02
SPY = "SPY"  # an ETF: bid 499.99, ask 500.01
WHOLE = "BRK.B"  # whole shares only: bid 449.90, ask 450.10
PENNY = "SNDL"  # whole shares only, and hard to borrow: bid 0.5012, ask 0.5034
UNTRADABLE = "LKNCY"
DELISTED = "TWTR"
BTC = "BTC/USD"  # bid 79,990, ask 80,010
ETH = "ETH/USD"  # bid 2,999, ask 3,001
NOT_IN_DOLLARS = "ETH/BTC"
OPTION = "AAPL260619C00200000"  # bid 4.90, ask 5.10, for 100 shares


def new_id():
    return str(uuid4())


def exact(number):
    return None if number is None else Decimal(str(number))


def text(number):
    """As the trading host writes numbers: up to nine places, and no trailing zeros."""
    return None if number is None else f"{round(Decimal(number), 9).normalize() + 0:f}"


@dataclass(eq=False)
class Listing:
    symbol: str
    name: str
    bid: Decimal  # 0 is no quote
    ask: Decimal
    size: Decimal = 5000  # the most that an order takes at once
    asset_class: str = "us_equity"
    exchange: str = "NASDAQ"
    is_fractionable: bool = True
    is_shortable: bool = True
    is_tradable: bool = True
    is_active: bool = True
    quote_age_s: int = 0
    id: str = field(default_factory=new_id)

    def __post_init__(self):
        self.bid, self.ask, self.size = exact(self.bid), exact(self.ask), exact(self.size)
        self.last = (self.bid + self.ask) / 2
        self.is_coin = self.asset_class == "crypto"
        self.multiplier = 100 if self.asset_class == "us_option" else 1
        self.position_id = new_id() if self.is_coin else self.id

    @property
    def position_symbol(self):
        return self.symbol.replace("/", "")

    @property
    def min_order_size(self):
        """A coin's: about a dollar's worth, so it moves with the price."""
        return round(1 / self.last, 9)

    def asset(self):
        asset = {
            "id": self.id,
            "class": self.asset_class,
            "exchange": self.exchange,
            "symbol": self.symbol,
            "name": self.name,
            "status": "active" if self.is_active else "inactive",
            "tradable": self.is_tradable,
            "marginable": not self.is_coin,
            "shortable": self.is_shortable,
            "fractionable": self.is_fractionable,
            "attributes": ["fractional_eh_enabled"] if self.is_fractionable else [],
        }
        if self.is_coin:
            steps = dict.fromkeys(("min_trade_increment", "price_increment"), "0.000000001")
            return asset | steps | {"min_order_size": text(self.min_order_size)}
        return asset | {"borrow_status": "easy_to_borrow" if self.is_shortable else "hard_to_borrow"}


def listings():
    coin = {"asset_class": "crypto", "exchange": "CRYPTO", "is_shortable": False}
    whole = {"is_fractionable": False}
    listed = [
        Listing(AAPL, "Apple Inc. Common Stock", "199.98", "200.02"),
        Listing(SPY, "SPDR S&P 500 ETF Trust", "499.99", "500.01", exchange="ARCA"),
        Listing(WHOLE, "Berkshire Hathaway Inc. Class B", "449.9", "450.1", exchange="NYSE", **whole),
        Listing(PENNY, "SNDL Inc. Common Shares", "0.5012", "0.5034", is_shortable=False, **whole),
        Listing(UNTRADABLE, "Luckin Coffee Inc. ADS", 30, 31, exchange="OTC", is_tradable=False, **whole),
        Listing(DELISTED, "Twitter, Inc.", 53, 54, exchange="NYSE", is_tradable=False, is_active=False),
        Listing(BTC, "Bitcoin  / US Dollar", 79_990, 80_010, 2, **coin),
        Listing(ETH, "Ethereum / US Dollar", 2999, 3001, 40, **coin),
        Listing(NOT_IN_DOLLARS, "Ethereum / Bitcoin", "0.0374", "0.0376", 40, **coin),
        Listing(OPTION, "AAPL Jun 19 2026 200 Call", "4.9", "5.1", 50, "us_option", "", **whole),
    ]
    return {each.symbol: each for each in listed}
