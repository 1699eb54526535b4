"""The activities that are no fills, as payments and transfers.

A row of a type that is not known here is not guessed at: what it moves shows as a difference.
"""

import re
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

from signoff_server.core.records import Payment, Transfer, TransferKind
from signoff_server.venues.alpaca import activities
from signoff_server.venues.alpaca.activities import Activities, FillRow, Row, new_york_ns
from signoff_server.venues.alpaca.assets import Assets
from signoff_server.venues.alpaca.portfolio import contract_size
from signoff_server.venues.alpaca.replies import COIN
from signoff_shared.money import NANO, ZERO
from signoff_shared.orders import PaymentKind

# Alpaca's descriptions are in no spec. These follow its SDK's samples and its users' records.
_RECORD_DATE = re.compile(r"Rec Date: (\d{4}-\d\d-\d\d)")
_TRADE_DATE = re.compile(r" on (\d{4}-\d\d-\d\d)")
_REGULATORY_FEE = re.compile(r"\b(REG|TAF|CAT)\b")
_COIN_FEE = "Coin Pair Transaction Fee"
_DAY_ENDS_AT_HOUR = 20  # the overnight session belongs to the next day


class Payments:
    def __init__(self, rows: Activities, assets: Assets) -> None:
        self._activities, self._assets = rows, assets
        self._weights: dict[str, tuple[tuple[str, Decimal], ...]] = {}  # by the id of a regulatory fee

    async def payments(self, since_ns: int) -> list[Payment]:
        rows = await self._activities.recent(since_ns, fresh=True)
        await self._weigh_fees(rows)
        payments = []
        for row in rows:
            if kind := _kind(row):
                payment = Payment(
                    row.id, kind, row.net_amount or ZERO, row.at_ns, is_canceled=row.is_canceled
                )
                if row.id in self._weights:
                    payment = replace(payment, fill_weights=self._weights[row.id])
                elif row.symbol and kind not in ("deposit", "withdrawal"):
                    payment = replace(payment, market_ref=await self._assets.ref_of(row.symbol))
                payments.append(
                    _for_holders_of_record(payment, row, rows) if _is_on_dividend(row) else payment
                )
        return payments

    async def transfers(self, since_ns: int) -> list[Transfer]:
        transfers = []
        for row in await self._activities.recent(since_ns):
            if (kind := _transfer_kind(row)) and row.symbol and row.qty:
                ref, price = await self._ref(row.symbol, is_coin=row.activity_type == "OCT"), None
                if kind != "transfer":
                    price = abs((row.net_amount or ZERO) / row.qty / contract_size(ref)).quantize(NANO)
                transfers.append(Transfer(row.id, kind, ref, row.qty, price, row.at_ns, row.is_canceled))
        return transfers

    async def _ref(self, symbol: str, *, is_coin: bool) -> str:
        ref = await self._assets.ref_of(symbol, COIN if is_coin else None)
        return await self._assets.ref_of(f"{ref}/USD", COIN) if is_coin and "/" not in ref else ref

    async def _weigh_fees(self, rows: list[Row]) -> None:
        """The fills of a day are read once, when its regulatory fees first show."""
        self._weights = {row.id: self._weights[row.id] for row in rows if row.id in self._weights}
        days: dict[date, list[FillRow]] = {}
        for row in rows:
            named = _REGULATORY_FEE.search(row.activity_sub_type or row.description or "")
            day = _date_in(row, _TRADE_DATE) or (row.date and row.date.date())
            if row.activity_type == "FEE" and named and day and row.id not in self._weights:
                if day not in days:
                    days[day] = await self._activities.fills(_start_ns(day), _start_ns(day + timedelta(1)))
                weights = ((fill.id, _weight(named[1], fill)) for fill in days[day])
                self._weights[row.id] = tuple((ref, weight) for ref, weight in weights if weight)


def _kind(row: Row) -> PaymentKind | None:
    if not (row.net_amount or row.is_canceled or row.status == "correct"):
        return None
    is_in = (row.net_amount or ZERO) > 0
    if row.activity_type in activities.CASH_MOVES:
        return "deposit" if is_in else "withdrawal"
    if row.activity_type in activities.CHARGES and not (row.description or "").startswith(_COIN_FEE):
        return "rebate" if is_in else "fee"
    if row.activity_type in activities.DIVIDENDS:
        return "dividend"
    return "interest" if row.activity_type in activities.INTEREST else None


def _transfer_kind(row: Row) -> TransferKind | None:
    if row.activity_type in activities.OPTION_EVENTS:
        return "expiry" if row.activity_type == "OPEXP" else "exercise"
    return "transfer" if row.activity_type in activities.ASSET_MOVES else None


def _is_on_dividend(row: Row) -> bool:
    return row.activity_type in (*activities.DIVIDENDS, "DIVFEE")


def _for_holders_of_record(payment: Payment, row: Row, rows: list[Row]) -> Payment:
    """A trade settles a day later, so they are those who held it as the record date began.

    A tax or a fee on a dividend may leave it to the dividend's own row to say when that was.
    """
    twins = (each for each in rows if (each.symbol, each.date) == (row.symbol, row.date))
    telling = [row, *filter(_is_on_dividend, twins)]
    day = next(filter(None, (_date_in(each, _RECORD_DATE) for each in telling)), None)
    count = next((each.qty for each in telling if each.qty), None)
    return replace(payment, held_at_ns=_start_ns(day) if day else None, held_count=count)


def _weight(fee: str, fill: FillRow) -> Decimal:
    """REG is on the dollars sold, TAF on the shares sold, and CAT on the shares traded."""
    if "/" in fill.symbol or (fill.side == "buy" and fee != "CAT"):
        return ZERO
    shares = fill.qty * contract_size(fill.symbol)
    return shares * fill.price if fee == "REG" else shares


def _date_in(row: Row, pattern: re.Pattern[str]) -> date | None:
    try:
        return date.fromisoformat(found[1]) if (found := pattern.search(row.description or "")) else None
    except ValueError:
        return None


def _start_ns(day: date) -> int:
    return new_york_ns(day - timedelta(1), _DAY_ENDS_AT_HOUR)
