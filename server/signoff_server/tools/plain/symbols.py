"""Every symbol in an answer can be sent back. So a fund that has a coin's name is given as "stock:ETH"."""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from signoff_server.core.records import MarketQuery
from signoff_server.desk.marketdata import tickers
from signoff_server.desk.marketdata.resolving import stocks_named_like_coins
from signoff_server.tools.registry import Call, Tool
from signoff_shared.errors import or_none

_COINS = MarketQuery("/USD", kind="spot", limit=200)


def with_clear_symbols(tool: Tool) -> Tool:
    async def handle(call: Call, args: Any) -> BaseModel:
        answer = await tool.handle(call, args)
        return _renamed(answer, await _named_like_coins(call, _rows(answer)))

    return replace(tool, handle=handle)


def _rows(answer: BaseModel) -> list[BaseModel]:
    listed = (row for _, value in answer if isinstance(value, list) for row in value)
    return [row for row in (answer, *listed) if getattr(row, "symbol", None)]


async def _named_like_coins(call: Call, rows: list[Any]) -> set[str]:
    """It never refuses, since the answer may be that of an order that was placed."""
    symbols = {row.symbol for row in rows if tickers.coin_named_like(row.symbol)}
    if not symbols:
        return set()
    # Only markets and positions have a unit. An answer about an order must not wait for the venue.
    if any(getattr(row, "unit", None) == "share" for row in rows):
        await or_none(call.markets.list_markets(_COINS))  # which stores what it lists
    return await or_none(stocks_named_like_coins(call.desk, call.account, symbols)) or set()


def _renamed(answer: BaseModel, stocks: set[str]) -> BaseModel:
    if not stocks:
        return answer
    changes: dict[str, Any] = {}
    for name, value in answer:
        if name == "symbol" and value in stocks:
            changes[name] = tickers.as_stock(value)
        elif isinstance(value, list):
            changes[name] = [_renamed(row, stocks) if isinstance(row, BaseModel) else row for row in value]
    return answer.model_copy(update=changes)
