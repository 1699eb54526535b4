"""The venue as a whole: its health, its open interest and the power prices that it settles on."""

from typing import Literal

from pydantic import Field

from signoff_server.core.records import Observation
from signoff_server.desk.marketdata.markets import Ability
from signoff_server.tools.arguments import Arguments
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import Number, Result, number
from signoff_server.tools.sphinx.units import VenueData, uusdc
from signoff_shared.clock import MILLISECOND_NS, SECOND_NS
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

Health = Literal["ok", "unhealthy"]


async def engine_seq(call: Call) -> int | None:
    return (await call.markets.get_status()).engine_seq


class VenueHealth(Result):
    status: Health
    books_two_sided: bool | None
    last_fill_age_s: int | None
    disk_used_pct: int | None
    failing: list[str]


class Service(Result):
    name: str
    status: Health
    latency_ms: int = Field(description="how long its answer to this call took")


class VenueStatus(VenueData):
    venue: VenueHealth
    services: list[Service]


@tool("Get the venue's status", "keyless")
async def get_venue_status(call: Call, args: Arguments) -> VenueStatus:
    """Whether the venue is healthy and, if not, what is failing. Read it when calls fail unexpectedly. An
    operator's halt shows in get_limits, not here."""
    asked_at_ns = call.desk.clock()
    status = await call.markets.get_status()
    now_ns, traded_at_ns = call.desk.clock(), status.last_trade_at_ns
    health: Health = "unhealthy" if status.failing else "ok"
    return VenueStatus(
        simulated=call.about.simulated,
        venue=VenueHealth(
            status=health,
            books_two_sided=status.books_two_sided,
            last_fill_age_s=None if traded_at_ns is None else max(now_ns - traded_at_ns, 0) // SECOND_NS,
            disk_used_pct=status.disk_used_pct,
            failing=status.failing,
        ),
        services=[
            Service(name=call.about.venue, status=health, latency_ms=(now_ns - asked_at_ns) // MILLISECOND_NS)
        ],
    )


class InterestRow(Result):
    instrument_id: int
    open_interest_contracts: Number
    open_interest_uusdc: int


class OpenInterest(VenueData):
    rows: list[InterestRow]
    engine_seq_applied: int | None


@tool("Get open interest", "keyless", needs=Ability.OPEN_INTEREST)
async def get_open_interest(call: Call, args: Arguments) -> OpenInterest:
    """Contracts outstanding in each instrument, counting one side, and their value at the mark in µUSDC."""
    found = await call.markets.get_open_interest()
    instruments = await call.markets.instruments_of([each.market_ref for each in found])
    return OpenInterest(
        simulated=call.about.simulated,
        rows=[
            InterestRow(
                instrument_id=instruments[each.market_ref].instrument_id,
                open_interest_contracts=number(each.contracts),
                open_interest_uusdc=uusdc(each.notional_usd),
            )
            for each in found
        ],
        engine_seq_applied=await engine_seq(call),
    )


class PointArguments(Arguments):
    point: str | None = Field(None, max_length=100, description="such as HB_NORTH; omit for all")


class Observed(Result):
    value_uusdc: int = Field(description="for one MWh")
    observed_at_ns: int
    stale: bool


class SettlementPoint(Result):
    point: str
    lmp: Observed | None
    spp: Observed | None
    instrument_id: int | None = Field(description="of the perp on this point")
    symbol: str | None


class ErcotPrices(VenueData):
    points: list[SettlementPoint]
    as_of_ns: int


@tool("Get ERCOT prices", "keyless", needs=Ability.POWER_PRICES)
async def get_ercot_prices(call: Call, args: PointArguments) -> ErcotPrices:
    """The latest Texas power prices at each settlement point, in µUSDC per MWh: the 5-minute lmp and the
    15-minute spp, which the point's perp follows. They can be negative. Check `stale`."""
    every = await call.markets.get_power_prices()
    found = [each for each in every if not args.point or each.point.lower() == args.point.strip().lower()]
    if args.point and not found:
        hint = f"The points are: {', '.join(each.point for each in every)}."
        raise Refusal(Code.NOT_FOUND, "The venue has no such settlement point.", hint=hint)
    refs = [each.perp_ref for each in found if each.perp_ref]
    perps = await call.markets.instruments_of(refs)
    return ErcotPrices(
        simulated=call.about.simulated,
        points=[
            SettlementPoint(
                point=each.point,
                lmp=_observed(each.lmp),
                spp=_observed(each.spp),
                instrument_id=perps[each.perp_ref].instrument_id if each.perp_ref else None,
                symbol=perps[each.perp_ref].symbol if each.perp_ref else None,
            )
            for each in found
        ],
        as_of_ns=call.desk.clock(),
    )


def _observed(seen: Observation | None) -> Observed | None:
    if seen is None:
        return None
    return Observed(value_uusdc=uusdc(seen.usd_per_mwh), observed_at_ns=seen.observed_at_ns, stale=seen.stale)
