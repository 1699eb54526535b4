"""The seeded model. Each answer depends on the seed and the time alone, so no path has to be replayed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from hashlib import blake2b

from signoff_server.venues.paper import hours
from signoff_server.venues.paper.catalogue import Hub
from signoff_server.venues.paper.state import Listing
from signoff_shared.clock import DAY_NS, HOUR_NS, MINUTE_NS, SECOND_NS
from signoff_shared.money import CENT
from signoff_shared.orders import Action

QUOTE_EVERY_NS = 2 * SECOND_NS
TAKER_EVERY_NS = 10 * SECOND_NS
PUSH_FADES_NS = DAY_NS
CONVERGES_NS = DAY_NS  # a future meets its hub's price over this long before it expires

Waves = Sequence[tuple[int, int]]  # each one's length in ns, and its height
_ODDS_PIPS: Waves = (
    (20 * SECOND_NS, 50), (2 * MINUTE_NS, 80), (15 * MINUTE_NS, 150),
    (2 * HOUR_NS, 300), (DAY_NS, 600), (5 * DAY_NS, 800),
)  # fmt: skip
_WEATHER_CENTS: Waves = ((HOUR_NS, 150), (6 * HOUR_NS, 400), (3 * DAY_NS, 500))
_LOCAL_CENTS: Waves = ((10 * SECOND_NS, 4), (MINUTE_NS, 12), (10 * MINUTE_NS, 45))
_FORWARD_CENTS: Waves = ((20 * SECOND_NS, 3), (5 * MINUTE_NS, 15), (2 * HOUR_NS, 80), (2 * DAY_NS, 400))
_BASIS_BPS: Waves = ((3 * HOUR_NS, 20),)
_ASSET_BPS: Waves = ((20 * SECOND_NS, 3), (5 * MINUTE_NS, 15), (2 * HOUR_NS, 80), (2 * DAY_NS, 400))
_WIND: Waves = ((6 * HOUR_NS, 1000),)
_PEAK_NS = 23 * HOUR_NS  # late afternoon in Texas
_DAILY_SWING_CENTS = 500
_GLUT_FALLS, _GLUT_STAYS_AT_ZERO = 150, 60  # in units of wind
_GLUT_CENTS_PER_WIND = 5


def floor_to(at_ns: int, every_ns: int) -> int:
    return at_ns - at_ns % every_ns


def moments(after_ns: int, to_ns: int, spacing: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Times in a span, each with its distance from the next. Old ones are sparse, so a long span is quick.

    `spacing` pairs an age with the distance between the times at least that old, oldest first.
    """
    for age_ns, every_ns in spacing:
        for at_ns in range(floor_to(after_ns, every_ns) + every_ns, to_ns - age_ns + 1, every_ns):
            yield at_ns, every_ns
        after_ns = max(after_ns, to_ns - age_ns)


@lru_cache(maxsize=4096)
def _draw(*key: str | int) -> int:
    return int.from_bytes(blake2b(repr(key).encode(), digest_size=32).digest())


@dataclass(frozen=True)
class Model:
    seed: int
    frozen_at_ns: int | None  # prices stand at their usual level from here on

    def mark(self, listing: Listing, at_ns: int) -> Decimal:
        at_ns = floor_to(at_ns, QUOTE_EVERY_NS)
        prices, push = listing.series.prices, listing.push
        if push and self.frozen_at_ns is None:
            left_ns = max(0, listing.pushed_at_ns + PUSH_FADES_NS - at_ns)
            push = (push * left_ns / PUSH_FADES_NS).quantize(prices.tick)
        return min(max(self.fair_price(listing, at_ns) + push, prices.low), prices.high)

    def fair_price(self, listing: Listing, at_ns: int) -> Decimal:
        """The mark if nobody had moved it."""
        series = listing.series
        if series.kind == "event":
            cents = series.usual_cents + (self._wander(listing.ref, _ODDS_PIPS, at_ns) + 50) // 100
            return min(max(cents, 3), 97) * CENT
        if series.hub is None:
            if series.keeps_hours and self.frozen_at_ns is None:
                at_ns = hours.last_open_ns(at_ns)
            bps = self._wander(listing.ref, _ASSET_BPS, at_ns)
            return (series.usual_cents + series.usual_cents * bps // 10_000) * CENT
        if listing.closes_at_ns is None:
            cents = self._hub_cents(series.hub, at_ns)
            return (cents + abs(cents) * self._wander(listing.ref, _BASIS_BPS, at_ns) // 10_000) * CENT
        cents = series.usual_cents + self._wander(listing.ref, _FORWARD_CENTS, at_ns)
        converged_ns = at_ns - (listing.closes_at_ns - CONVERGES_NS)
        if converged_ns > 0 and self.frozen_at_ns is None:
            cents += (self._hub_cents(series.hub, at_ns) - cents) * converged_ns // CONVERGES_NS
        return cents * CENT

    def hub_price(self, hub: Hub, at_ns: int) -> Decimal:
        return self._hub_cents(hub, at_ns) * CENT

    def size_percents(self, market_ref: str, at_ns: int) -> list[int]:
        """For each of the house's quotes, its size as a share of the usual."""
        if self.frozen_at_ns is not None:
            return [100] * 32
        draws = _draw(self.seed, market_ref, "sizes", at_ns // TAKER_EVERY_NS).to_bytes(32)
        return [100 + draw // 4 for draw in draws]

    def taker(self, listing: Listing, at_ns: int) -> tuple[Action, int] | None:
        """The simulated trader who takes the best price of YES at this moment, and how many they want."""
        if at_ns % TAKER_EVERY_NS or (self.frozen_at_ns is not None and at_ns > self.frozen_at_ns):
            return None
        if listing.series.keeps_hours and hours.is_shut(at_ns):
            return None
        size, is_buy = divmod(_draw(self.seed, listing.ref, "taker", at_ns), 2)
        return "buy" if is_buy else "sell", 1 + size % (80 if listing.series.kind == "event" else 8)

    def resolves_yes(self, market_ref: str, chance: Decimal) -> bool:
        return _draw(self.seed, market_ref, "outcome") % 10_000 < chance * 10_000

    def others_open_interest(self, listing: Listing, at_ns: int) -> int:
        usual = 40_000 if listing.series.kind == "event" else 6_000
        usual += _draw(self.seed, listing.ref, "interest") % usual
        return usual + self._wander(listing.ref, ((4 * HOUR_NS, usual // 5),), at_ns)

    def _hub_cents(self, hub: Hub, at_ns: int) -> int:
        cents = hub.usual_cents + self._wander("ERCOT", _WEATHER_CENTS, at_ns)
        cents += self._wander(hub.point, _LOCAL_CENTS, at_ns)
        if self.frozen_at_ns is not None:
            return cents
        from_trough_ns = abs((at_ns - _PEAK_NS) % DAY_NS - DAY_NS // 2)
        cents += 4 * _DAILY_SWING_CENTS * from_trough_ns // DAY_NS - _DAILY_SWING_CENTS
        # Too much wind takes the price down to zero, holds it there, and then takes it below.
        glut = max(0, self._wander("wind", _WIND, at_ns) - hub.glut_above)
        if glut < _GLUT_FALLS:
            return cents * (_GLUT_FALLS - glut) // _GLUT_FALLS
        return -_GLUT_CENTS_PER_WIND * max(0, glut - _GLUT_FALLS - _GLUT_STAYS_AT_ZERO)

    def _wander(self, key: str, waves: Waves, at_ns: int) -> int:
        if self.frozen_at_ns is None:
            return _noise(self.seed, key, waves, at_ns)
        if at_ns >= self.frozen_at_ns:
            return 0
        return _noise(self.seed, key, waves, at_ns) - _noise(self.seed, key, waves, self.frozen_at_ns)


@lru_cache(maxsize=16_384)
def _noise(seed: int, key: str, waves: Waves, at_ns: int) -> int:
    """Each wave is a straight line from one random height to the next."""
    total = 0
    for length_ns, height in waves:
        index, past_ns = divmod(at_ns, length_ns)
        start = _draw(seed, key, length_ns, index) % (2 * height + 1)
        end = _draw(seed, key, length_ns, index + 1) % (2 * height + 1)
        total += start + (end - start) * past_ns // length_ns - height
    return total
