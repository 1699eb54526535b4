"""What the account holds, has traded and has paid, in dollars."""

from decimal import Decimal
from typing import TypeVar

from signoff_server.core import records
from signoff_server.core.records import Page
from signoff_server.venues.remote.lenient import OddPositions
from signoff_server.venues.sphinx import replies
from signoff_server.venues.sphinx.catalogue import EVENT_PIP_USD, Catalogue, instrument_id
from signoff_server.venues.sphinx.link import Link
from signoff_server.venues.sphinx.public import FP8, PublicReads
from signoff_shared.clock import Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import MICRO
from signoff_shared.orders import Side

InPips = TypeVar("InPips", replies.Fill, replies.PositionMargin, replies.Payment)

SPOT, MARGIN = 0, 1  # sub-accounts
_FILL_PAGES = (50, *[500] * 40)


class Portfolio(PublicReads):
    def __init__(self, link: Link, catalogue: Catalogue, clock: Clock) -> None:
        super().__init__(link, catalogue, clock)
        self.odd_positions = OddPositions("Sphinx")

    async def balances(self) -> list[records.Balance]:
        rows = (await self._link.read(replies.Snapshot, "get_account")).rows
        if rows.odd:  # to leave one out would say that its cash is gone
            raise Refusal(Code.VENUE_UNAVAILABLE, f"Sphinx's balance cannot be read: {rows.odd[0].cause}")
        return [
            records.Balance(
                "margin" if row.sub_account_id == MARGIN else "spot", row.available * MICRO, row.held * MICRO
            )
            for row in rows
        ]

    async def positions(self) -> list[records.Position]:
        pages = await self._link.read_pages(replies.Positions, "get_positions")
        self.odd_positions.note([each for page in pages for each in page.rows.odd])
        return [held for page in pages for row in page.rows for held in await self._positions_in(row)]

    async def fills(self, since_ns: int) -> list[records.Fill]:
        rows: list[replies.Fill] = []
        cursor = None
        for limit in _FILL_PAGES:
            page = await self._link.read(replies.Fills, "get_fills", limit=limit, cursor=cursor)
            recent = [row for row in page.rows if row.ts_ns >= since_ns]
            rows, cursor = rows + recent, page.cursor
            if not cursor or len(recent) < len(page.rows):
                fills = [_fill(row, pip_usd) for row, pip_usd in await self._priced(rows[::-1])]
                return sorted(fills, key=lambda fill: fill.at_ns)
        raise Refusal(Code.VENUE_UNAVAILABLE, f"Sphinx has over {sum(_FILL_PAGES):,} fills to be read.")

    async def settlements(self, since_ns: int) -> list[records.Settlement]:
        """No tool reports one, or how a market resolved. The desk sees the position go, and says so."""
        return []

    async def margin(self) -> records.MarginState:
        margin = await self._link.read(replies.Margin, "get_margin")
        return records.MarginState(
            equity_usd=margin.equity * MICRO,
            initial_usd=margin.im_held * MICRO,
            maintenance_usd=margin.mm_required * MICRO,
            free_usd=margin.free_collateral * MICRO,
            withdrawable_usd=margin.margin_withdrawable * MICRO,
            reserved_funding_usd=margin.reserved_funding * MICRO,
            positions=[
                _position_margin(row, pip_usd)
                for row, pip_usd in await self._priced(margin.positions)
                if row.signed_qty
            ],
        )

    async def funding_payments(
        self, market_ref: str | None, *, since_ns: int, limit: int, cursor: str | None
    ) -> Page[records.FundingPayment]:
        page = await self._link.read(
            replies.Payments,
            "get_funding_payments",
            instrument_id=None if market_ref is None else instrument_id(market_ref),
            since_boundary_ns=since_ns or None,
            limit=limit,
            cursor=cursor,
        )
        return Page([_payment(*each) for each in await self._priced(page.rows)], page.cursor)

    async def funding_totals(self) -> list[records.FundingTotals]:
        summary = await self._link.read(replies.FundingSummary, "get_funding_summary")
        return [await self._totals(row) for row in summary.rows]

    async def _positions_in(self, row: replies.Position) -> list[records.Position]:
        held: list[tuple[Side, Decimal | None, Decimal | None]]
        pip_usd: Decimal | None = EVENT_PIP_USD
        if row.yes_position or row.no_position:
            held = [
                ("yes", row.yes_position, row.yes_avg_price_pips),
                ("no", row.no_position, row.no_avg_price_pips),
            ]
        else:
            held = [("yes", row.signed_qty, row.avg_price_pips)]
            pip_usd = await self._catalogue.pip_usd_if_any(row.instrument_id) if row.signed_qty else None
        return [
            records.Position(
                str(row.instrument_id),
                side,
                count,
                None if pips is None or pip_usd is None else pips * pip_usd,
            )
            for side, count, pips in held
            if count
        ]

    async def _priced(self, rows: list[InPips]) -> list[tuple[InPips, Decimal]]:
        """Each with its pip in dollars. One that has none is left out, and the desk shows the difference."""
        ids = dict.fromkeys(row.instrument_id for row in rows)
        pips_usd = {id_: await self._catalogue.pip_usd_if_any(id_) for id_ in ids}
        return [(row, pip_usd) for row in rows if (pip_usd := pips_usd[row.instrument_id])]

    async def _totals(self, row: replies.PerpSummary) -> records.FundingTotals:
        latest = await self.funding_payments(str(row.instrument_id), since_ns=0, limit=1, cursor=None)
        return records.FundingTotals(
            market_ref=str(row.instrument_id),
            net_24h_usd=row.net_uusdc_24h * MICRO,
            net_7d_usd=row.net_uusdc_7d * MICRO,
            net_all_usd=row.net_uusdc_all * MICRO,
            boundaries=row.boundaries,
            last_payment=next(iter(latest.items), None),
            position=row.position_qty_now,
            mark=row.mark_uusdc * MICRO,
            last_rate=None if row.last_rate_fp8 is None else row.last_rate_fp8 * FP8,
            predicted_next_usd=None if row.predicted_next_uusdc is None else row.predicted_next_uusdc * MICRO,
            next_boundary_ns=row.next_boundary_ns,
        )


def _fill(row: replies.Fill, pip_usd: Decimal) -> records.Fill:
    return records.Fill(
        ref=f"{row.fill_id}:{row.order_id}",  # both sides of a trade may be this account's
        order_ref=str(row.order_id) if row.order_id else None,
        market_ref=str(row.instrument_id),
        side=row.api_side,
        action=row.your_action,
        count=row.count,
        price=row.price_pips * pip_usd,
        fee_usd=row.fee_uusdc * MICRO,
        is_maker=row.your_side == "maker",
        at_ns=row.ts_ns,
        tag=row.tag or "normal",
    )


def _position_margin(row: replies.PositionMargin, pip_usd: Decimal) -> records.PositionMargin:
    return records.PositionMargin(
        market_ref=str(row.instrument_id),
        count=row.signed_qty,
        average_price=row.avg_price_pips * pip_usd,
        mark=row.mark_pips * pip_usd,
        unrealised_usd=row.unrealized_pnl * MICRO,
        initial_usd=row.im_held * MICRO,
        maintenance_usd=row.mm_required * MICRO,
    )


def _payment(row: replies.Payment, pip_usd: Decimal) -> records.FundingPayment:
    return records.FundingPayment(
        seq=row.event_seq,
        boundary_ns=row.boundary_ns,
        market_ref=str(row.instrument_id),
        rate=row.rate_fp8 * FP8,
        position=row.position_qty,
        mark=row.mark_ticks * pip_usd,
        notional_usd=row.notional_uusdc * MICRO,
        payment_usd=row.payment_uusdc * MICRO,
        dollar_capped=row.dollar_capped,
    )
