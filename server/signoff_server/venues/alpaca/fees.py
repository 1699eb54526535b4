"""What a fill may have cost, since Alpaca does not say. Its rounding of cash to the cent counts as a fee."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Decimal

from signoff_server.core.market import BPS
from signoff_server.core.records import FeeEstimate
from signoff_shared.money import CENT, MICRO, ZERO

# The taker's and the maker's, by the account's `crypto_tier`.
_COIN_FEES_BPS = {
    1: (25, 15), 2: (22, 12), 3: (20, 10), 4: (18, 8), 5: (15, 5), 6: (13, 2), 7: (12, 2), 8: (10, 0),
}  # fmt: skip
_MOST_BPS = 25


def coin_fee(received: Decimal, step: Decimal, tier: int | None) -> FeeEstimate:
    """In what a trade of a coin brings in, rounded up to `step`. The tier may have been another then."""
    taker_bps, maker_bps = _COIN_FEES_BPS.get(tier or 1, _COIN_FEES_BPS[1])
    rates_bps = taker_bps, maker_bps, 0, _MOST_BPS
    return FeeEstimate(*((received * bps * BPS).quantize(step, ROUND_CEILING) for bps in rates_bps))


def with_rounding(fee: FeeEstimate | None, cash_usd: Decimal) -> FeeEstimate | None:
    """`cash_usd` is what the trade brings in before that fee, and below zero for a buy."""
    if not cash_usd % CENT:
        return fee
    fee = fee or FeeEstimate(ZERO, ZERO, ZERO, ZERO)
    likely, least, most = (
        cash_usd.quantize(MICRO) - cash_usd.quantize(CENT, rounding)
        for rounding in (ROUND_HALF_UP, ROUND_CEILING, ROUND_FLOOR)
    )
    return FeeEstimate(fee.as_taker + likely, fee.as_maker + likely, fee.least + least, fee.most + most)
