"""Funding on perpetuals: the rates, the account's payments, and their sums."""

from typing import Annotated

from pydantic import Field

from signoff_server.core.records import FundingPayment, FundingTotals
from signoff_server.desk.marketdata.markets import Ability
from signoff_server.tools.arguments import Arguments, AsWhole, Cursor, Positive, invalid
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import Number, Result, number
from signoff_server.tools.sphinx.markets import WhichInstrument
from signoff_server.tools.sphinx.units import VenueData, fp8, pips, uusdc
from signoff_server.tools.sphinx.venue import engine_seq
from signoff_shared.api.views import InstrumentView
from signoff_shared.clock import HOUR_NS

_GRID_NS = 8 * HOUR_NS
_ESTIMATE_NOTE = (
    "predicted_next_uusdc applies the last settled rate to today's position. "
    "The next rate is not known until its boundary."
)


class RateArguments(WhichInstrument):
    limit: Annotated[int, Field(ge=1, le=500), AsWhole] = 48
    cursor: Cursor = None


class Boundary(Result):
    boundary_ns: int
    rate_fp8: int
    premium_fp8: int
    interest_fp8: int
    skipped: bool


class Funding(VenueData):
    instrument_id: int
    funding: list[Boundary]
    next_cursor: str | None


@tool("Get funding rates", "keyless", needs=Ability.FUNDING)
async def get_funding(call: Call, args: RateArguments) -> Funding:
    """A perp's past funding rates, newest first, one for each 8-hour boundary. rate_fp8 is in units of 1e-8,
    so 10000 is 0.01%. When it is positive, longs pay shorts."""
    instrument = await call.markets.get_instrument(args.instrument_id)
    if instrument.kind != "perp":
        raise invalid("instrument_id", f"only a perp has funding, and this one's class is {instrument.kind}.")
    page = await call.markets.get_funding_rates(args.instrument_id, args.limit, args.cursor)
    return Funding(
        simulated=call.about.simulated,
        instrument_id=args.instrument_id,
        funding=[
            Boundary(
                boundary_ns=each.boundary_ns,
                rate_fp8=fp8(each.rate),
                premium_fp8=fp8(each.premium),
                interest_fp8=fp8(each.interest),
                skipped=each.skipped,
            )
            for each in page.items
        ],
        next_cursor=page.next_cursor,
    )


class PaymentArguments(Arguments):
    instrument_id: Positive | None = None
    since_boundary_ns: Annotated[int, Field(ge=0), AsWhole] | None = None
    limit: Annotated[int, Field(ge=1, le=1000), AsWhole] = 50
    cursor: Cursor = None


class Payment(Result):
    event_seq: int
    boundary_ns: int
    instrument_id: int
    rate_fp8: int
    position_qty: Number
    mark_ticks: int
    notional_uusdc: int
    payment_uusdc: int = Field(description="negative: the account paid")
    dollar_capped: bool


class PageTotals(Result):
    paid_uusdc: int = Field(description="never negative")
    received_uusdc: int
    net_uusdc: int
    boundaries: int


class Payments(VenueData):
    payments: list[Payment]
    totals: PageTotals
    next_cursor: str | None


@tool("Get funding payments", "read", needs=Ability.FUNDING)
async def get_funding_payments(call: Call, args: PaymentArguments) -> Payments:
    """The funding that this account paid (negative payment_uusdc) or received, newest first, for each perp
    and boundary. `totals` covers this page only."""
    page = await call.portfolio.get_funding_payments(
        args.instrument_id, since_ns=args.since_boundary_ns or 0, limit=args.limit, cursor=args.cursor
    )
    perps = await call.markets.instruments_of([each.market_ref for each in page.items])
    payments = [_payment(perps[each.market_ref], each) for each in page.items]
    amounts = [each.payment_uusdc for each in payments]
    return Payments(
        simulated=call.about.simulated,
        payments=payments,
        totals=PageTotals(
            paid_uusdc=-sum(amount for amount in amounts if amount < 0),
            received_uusdc=sum(amount for amount in amounts if amount > 0),
            net_uusdc=sum(amounts),
            boundaries=len({each.boundary_ns for each in payments}),
        ),
        next_cursor=page.next_cursor,
    )


def _payment(perp: InstrumentView, payment: FundingPayment) -> Payment:
    return Payment(
        event_seq=payment.seq,
        boundary_ns=payment.boundary_ns,
        instrument_id=perp.instrument_id,
        rate_fp8=fp8(payment.rate),
        position_qty=number(payment.position),
        mark_ticks=pips(perp, payment.mark),
        notional_uusdc=uusdc(payment.notional_usd),
        payment_uusdc=uusdc(payment.payment_usd),
        dollar_capped=payment.dollar_capped,
    )


class PerpSummary(Result):
    instrument_id: int
    symbol: str
    net_uusdc_24h: int
    net_uusdc_7d: int
    net_uusdc_all: int
    boundaries: int
    last_payment_uusdc: int | None
    last_boundary_ns: int | None
    position_qty_now: Number
    mark_uusdc: int
    last_rate_fp8: int | None
    predicted_next_uusdc: int | None
    next_boundary_ns: int


class FundingSummary(VenueData):
    instruments: list[PerpSummary]
    net_uusdc_24h: int
    predicted_next_uusdc: int | None = Field(description="null if a perp that is held has no estimate")
    next_boundary_ns: int
    engine_seq_applied: int | None
    estimate_note: str


@tool("Get a funding summary", "read", needs=Ability.FUNDING)
async def get_funding_summary(call: Call, args: Arguments) -> FundingSummary:
    """Net funding over 24 hours, 7 days and all time for each perp that this account holds or held; negative
    means paid. predicted_next_uusdc is only an estimate: the last rate on the present position."""
    totals = await call.portfolio.get_funding_totals()
    perps = await call.markets.instruments_of([each.market_ref for each in totals])
    rows = [_perp_summary(perps[each.market_ref], each) for each in totals]
    predicted = [row.predicted_next_uusdc for row in rows if row.position_qty_now]
    on_grid_ns = (call.desk.clock() // _GRID_NS + 1) * _GRID_NS
    return FundingSummary(
        simulated=call.about.simulated,
        instruments=rows,
        net_uusdc_24h=sum(row.net_uusdc_24h for row in rows),
        predicted_next_uusdc=None if None in predicted else sum(filter(None, predicted)),
        next_boundary_ns=min((row.next_boundary_ns for row in rows), default=on_grid_ns),
        engine_seq_applied=await engine_seq(call),
        estimate_note=_ESTIMATE_NOTE,
    )


def _perp_summary(perp: InstrumentView, totals: FundingTotals) -> PerpSummary:
    last = totals.last_payment
    return PerpSummary(
        instrument_id=perp.instrument_id,
        symbol=perp.symbol,
        net_uusdc_24h=uusdc(totals.net_24h_usd),
        net_uusdc_7d=uusdc(totals.net_7d_usd),
        net_uusdc_all=uusdc(totals.net_all_usd),
        boundaries=totals.boundaries,
        last_payment_uusdc=uusdc(last.payment_usd) if last else None,
        last_boundary_ns=last.boundary_ns if last else None,
        position_qty_now=number(totals.position),
        mark_uusdc=uusdc(totals.mark),
        last_rate_fp8=fp8(totals.last_rate),
        predicted_next_uusdc=uusdc(totals.predicted_next_usd),
        next_boundary_ns=totals.next_boundary_ns,
    )
