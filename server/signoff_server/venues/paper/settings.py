"""A paper account's table in config.toml."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from signoff_shared.typed import Typed

_Cash = Annotated[Decimal, Field(ge=0, le=10**9, decimal_places=2)]


class PaperSettings(Typed):
    venue: Literal["paper"]
    seed: int = 7
    moves: bool = True  # false freezes prices and the house's quotes
    spot_usd: _Cash = Decimal(10_000)  # starting cash for events
    margin_usd: _Cash = Decimal(10_000)  # starting cash for perpetuals and futures
