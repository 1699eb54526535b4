"""One agent's MCP connection, and the public prices that every script reads."""

import asyncio
from dataclasses import dataclass
from typing import Any

from signoff_console.forwarding import Server

EVENT_PIPS = 10_000  # in the dollar that a winning contract pays


class Declined(Exception):
    """A call was refused, as it is during a halt, or a market has nothing to trade against."""


@dataclass(frozen=True)
class Quote:
    """The best prices of an event's YES, in pips."""

    instrument_id: int
    symbol: str
    bid: int
    ask: int


class Trader:
    def __init__(self, server_url: str, token: str) -> None:
        self._client, self._public = Server(lambda: server_url, token), Server(lambda: server_url, "")

    async def call(self, tool: str, **arguments: object) -> dict[str, Any]:
        return await _call(self._client, tool, arguments)

    async def quote(self, turn: int) -> Quote:
        """The events take turns. It needs no token, which suits a toolset that has no order book."""
        markets = (await _call(self._public, "list_markets", {"class": "event"}))["markets"]
        if not markets:
            raise Declined("No event is trading.")
        market = markets[turn % len(markets)]
        book = await _call(
            self._public, "get_orderbook", {"instrument_id": market["instrument_id"], "depth": 1}
        )
        if not book["yes_bids"] or not book["no_bids"]:
            raise Declined("The book is one-sided.")
        yes_bid, no_bid = (book[side][0]["price_pips"] for side in ("yes_bids", "no_bids"))
        return Quote(market["instrument_id"], market["symbol"], yes_bid, EVENT_PIPS - no_bid)


async def _call(server: Server, tool: str, arguments: dict[str, object]) -> dict[str, Any]:
    params = {"name": tool, "arguments": arguments}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    result = (await asyncio.to_thread(server.ask, request))["result"]
    body = dict(result["structuredContent"])
    if result["isError"] and "data" not in body:  # Nord's tools mark a rejected order as an error too
        raise Declined(f"{tool}: {body}")
    return body
