"""Splits, symbol changes, mergers and spin-offs: as Alpaca announces them, and as it enters them.

It enters most as a pair of activities, some seconds apart: one removes the old shares, and one adds the
new. A split may be one row, with the change. Rows of any other shape are left out, and the desk then shows
a difference in the position.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

import httpx
from pydantic import AliasChoices, BaseModel, Field

from signoff_server.core.corporate_actions import ActionKind, CorporateAction
from signoff_server.venues.alpaca.activities import Activities, Row, new_york_ns
from signoff_server.venues.alpaca.api import Api
from signoff_server.venues.remote.lenient import OrNone, Rows
from signoff_server.venues.remote.wire import pages
from signoff_shared.clock import DAY_NS, MINUTE_NS, Clock, utc
from signoff_shared.money import ONE, ZERO

_KINDS: dict[str, ActionKind] = {
    "SPLIT": "split",
    "NC": "symbol_change",
    "SPIN": "spin_off",
    "MA": "merger",
    "REORG": "removal",
}
_ANNOUNCED: dict[str, ActionKind] = {
    **dict.fromkeys(("forward_splits", "reverse_splits"), "split"),
    **dict.fromkeys(("stock_mergers", "stock_and_cash_mergers"), "merger"),
    "stock_dividends": "stock_dividend",
    "name_changes": "symbol_change",
    "spin_offs": "spin_off",
}
_STOCK = re.compile(r"[A-Z]+(\.[A-Z]+)?")  # a coin, an option or a bare CUSIP would spoil the call
_SYMBOLS_A_CALL = 100
_NOT_OFFERED = (httpx.codes.FORBIDDEN, httpx.codes.NOT_FOUND)  # to this plan, or by this host
_PAID_WITHIN = timedelta(days=60)  # the dates asked for are those of payment, which can be long after
_PAIR_WAIT_NS = 10 * MINUTE_NS


class Announcement(BaseModel):
    """Each kind has names of its own for the same things."""

    symbol: str = Field(
        validation_alias=AliasChoices("symbol", "old_symbol", "source_symbol", "acquiree_symbol")
    )
    new_symbol: OrNone[str] = Field(None, validation_alias=AliasChoices("new_symbol", "acquirer_symbol"))
    old_rate: OrNone[Decimal] = Field(None, validation_alias=AliasChoices("old_rate", "acquiree_rate"))
    new_rate: OrNone[Decimal] = Field(None, validation_alias=AliasChoices("new_rate", "acquirer_rate"))
    rate: OrNone[Decimal] = None
    ex_date: OrNone[date] = None
    effective_date: OrNone[date] = None
    process_date: date


class Announcements(BaseModel):
    corporate_actions: dict[str, object]
    next_page_token: str | None = None


class _Lists(BaseModel):
    found: dict[str, Rows[Announcement]]


class CorporateActions:
    def __init__(self, api: Api, activities: Activities, clock: Clock) -> None:
        self._host, self._activities, self._clock = api.data, activities, clock
        self._parents: dict[str, str] = {}  # of spin-offs, whose rows may not name them

    async def entered(self, since_ns: int) -> list[CorporateAction]:
        rows = await self._activities.recent(since_ns)
        return [each for each in actions_in(rows, self._parents, self._clock()) if each.at_ns >= since_ns]

    async def announced(self, market_refs: list[str], since_ns: int) -> list[CorporateAction]:
        symbols = [ref for ref in market_refs if _STOCK.fullmatch(ref)]
        found = [
            action
            for start in range(0, len(symbols), _SYMBOLS_A_CALL)
            for action in await self._read_announced(symbols[start : start + _SYMBOLS_A_CALL], since_ns)
            if action.market_ref in symbols
        ]
        self._parents |= {each.new_market_ref: each.market_ref for each in found if each.kind == "spin_off"}
        return found

    async def _read_announced(self, symbols: list[str], since_ns: int) -> list[CorporateAction]:
        async def read(token: str | None) -> Announcements:
            response = await self._host.fetch(
                "/v1/corporate-actions",
                symbols=",".join(symbols),
                start=str(utc(since_ns - DAY_NS).date()),
                end=str(utc(self._clock()).date() + _PAID_WITHIN),
                limit=1000,
                page_token=token,
            )
            if response.status_code in _NOT_OFFERED:
                return Announcements(corporate_actions={})
            return self._host.parse(Announcements, response)

        found = []
        async for page in pages("Alpaca's corporate actions", read, lambda page: page.next_page_token):
            lists = {
                name: rows
                for name, rows in page.corporate_actions.items()
                if name in _ANNOUNCED and isinstance(rows, list)
            }
            for name, rows in _Lists.model_validate({"found": lists}).found.items():
                found += [_announced(_ANNOUNCED[name], row) for row in rows]
        return [
            each for each in found if each.kind != "symbol_change" or each.market_ref != each.new_market_ref
        ]


def _announced(kind: ActionKind, row: Announcement) -> CorporateAction:
    day = row.ex_date or row.effective_date or row.process_date
    rates = {
        "symbol_change": (ONE, ONE),
        "stock_dividend": (ONE, row.rate and (row.rate if row.rate > 1 else 1 + row.rate)),  # 1.05 or 0.05
        "spin_off": (None, None),
    }.get(kind, (row.old_rate, row.new_rate))
    old_count, new_count = (rates[0], rates[1]) if rates[0] and rates[1] else (ZERO, ZERO)
    symbols, starts_at_ns = (row.symbol, row.new_symbol or row.symbol), new_york_ns(day, 0)
    ref = f"announced:{kind}:{row.symbol}:{day}"
    return CorporateAction(ref, kind, *symbols, old_count, new_count, starts_at_ns, starts_at_ns)


def actions_in(rows: list[Row], parents: dict[str, str], now_ns: int) -> list[CorporateAction]:
    """`parents` has the symbol from which each new one is spun off."""
    rows = sorted((row for row in rows if row.symbol and not row.is_canceled), key=lambda row: row.at_ns)
    found = [_action(row, "stock_dividend", new_count=row.qty) for row in rows if _is_stock_dividend(row)]
    rows = [row for row in rows if row.activity_type in _KINDS]
    groups: dict[object, list[Row]] = defaultdict(list)
    for row in rows:
        if row.qty:
            alike = row.symbol if _KINDS[row.activity_type] == "split" else row.description
            groups[row.group_id or (row.activity_type, row.date, alike)].append(row)
    cash = [row for row in rows if row.net_amount]
    exchanges = [each for group in groups.values() for each in _exchanges(group, parents)]
    for group in groups.values():
        if len(group) == 1 and _KINDS[group[0].activity_type] == "split":
            found.append(_action(group[0], "split", new_count=group[0].qty))  # or half of a pair
        elif len(group) == 1 and (group[0].qty or ZERO) < 0:  # nothing has come in its place, so far
            paid = [row for row in cash if row.symbol == group[0].symbol]
            cash = [row for row in cash if row not in paid]
            if removal := _removal(group[0], paid, now_ns):
                found.append(removal)
                cash += paid[1:]
    exchanged = {each.market_ref for each in exchanges}
    # Until a merger's shares have left, nobody knows whether its cash is all that comes for them.
    cash = [row for row in cash if row.activity_type != "MA" or row.symbol in exchanged]
    paid_too = [
        replace(_action(row, "cash"), ref=f"cash:{row.id}", cash_usd=row.net_amount or ZERO) for row in cash
    ]
    return [*found, *exchanges, *paid_too]


def _is_stock_dividend(row: Row) -> bool:
    """With an amount, `qty` is the shares that earned it."""
    return (
        (row.activity_type, row.activity_sub_type) == ("DIV", "SDIV")
        and not row.net_amount
        and (row.qty or 0) > 0
    )


def _exchanges(group: list[Row], parents: dict[str, str]) -> Iterator[CorporateAction]:
    kind = _KINDS[group[0].activity_type]
    left = [row for row in group if (row.qty or ZERO) < 0]
    came = [row for row in group if row not in left]
    if kind == "spin_off":  # the parent may be removed and added again, at a lower cost
        parent = left[0].symbol if left else None
        for row in came:
            if (source := parent or parents.get(row.symbol or "")) and source != row.symbol:
                yield replace(_action(row, kind, new_count=row.qty), market_ref=source)
    elif len(left) == len(came) == 1 and group[0].activity_sub_type != "USPLIT":
        is_short = (came[0].description or "").startswith("REMOVE")
        old, new = (came[0], left[0]) if is_short else (left[0], came[0])
        action = _action(old, "merger" if kind == "removal" else kind, -(old.qty or ZERO), new.qty)
        if (new.symbol, new.qty) != (old.symbol, action.old_count):  # else only its CUSIP changed
            yield replace(action, new_market_ref=new.symbol or "")


def _removal(row: Row, paid: list[Row], now_ns: int) -> CorporateAction | None:
    """Shares that were worthless, or that were all paid for in cash."""
    old_count = -(row.qty or ZERO)
    if row.activity_sub_type == "WRM" and not paid:
        return _action(row, "removal", old_count)
    is_all = row.activity_sub_type == "CMA" or (
        row.activity_sub_type != "SCMA" and now_ns - row.at_ns >= _PAIR_WAIT_NS
    )
    if not (paid and is_all):
        return None
    # Under its cash's ref, so that the cash is not counted again once this row is too old to be read.
    action = _action(row, _KINDS[row.activity_type], old_count)
    return replace(action, ref=f"cash:{paid[0].id}", cash_usd=paid[0].net_amount or ZERO)


def _action(
    row: Row, kind: ActionKind, old_count: Decimal = ZERO, new_count: Decimal | None = None
) -> CorporateAction:
    symbol = row.symbol or ""
    starts_at_ns = min(new_york_ns(row.date.date(), 0), row.at_ns) if row.date else row.at_ns
    return CorporateAction(
        row.id, kind, symbol, symbol, old_count, new_count or ZERO, starts_at_ns, row.at_ns
    )
