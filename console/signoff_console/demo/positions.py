"""Two positions of the operator's own: one gains, and is worth closing; the other falls through its stop."""

import asyncio
from decimal import Decimal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from signoff_console.client import OperatorClient
from signoff_shared.api.actions import Decision, MovePrice
from signoff_shared.api.drafts import OrderDraft
from signoff_shared.money import CENT

_FALL_AFTER_S = 35
_CASTS_FIRST_MARKETS = 2
_GAIN, _STOP_BELOW, _FALL = 9 * CENT, 6 * CENT, 7 * CENT


async def open_and_move(operator: OperatorClient, key: Ed25519PrivateKey | None) -> None:
    async def buy(instrument_id: int, count: int, stop_price: Decimal | None = None) -> None:
        draft = OrderDraft(
            market=str(instrument_id), action="buy", count=Decimal(count), stop_price=stop_price
        )
        ticket = await operator.draft(draft)
        await operator.act(Decision.of(ticket, [each.name for each in ticket.warnings], "Demo"), key)

    async def move(instrument_id: int, price: Decimal) -> None:
        await operator.act(
            MovePrice(instrument_id=instrument_id, price=price, reason="Demo: scripted news"), key
        )

    (rises, rising_mark), (falls, falling_mark), *_ = await _quiet_events(operator)
    await buy(rises, 150)
    await move(rises, rising_mark + _GAIN)
    await buy(falls, 100, falling_mark - _STOP_BELOW)
    await asyncio.sleep(_FALL_AFTER_S)
    await move(falls, falling_mark - _FALL)


async def _quiet_events(operator: OperatorClient) -> list[tuple[int, Decimal]]:
    """With their marks. First come those that nobody holds, and that have the most room to move."""
    held = {each.instrument.instrument_id for each in (await operator.overview()).positions}
    events = [each.instrument_id for each in (await operator.markets()).markets if each.kind == "event"]
    quotes = await operator.quotes(events[_CASTS_FIRST_MARKETS:])
    marks = [(each, quote.mark.quantize(CENT)) for each, quote in quotes.items() if quote.mark is not None]
    return sorted(marks, key=lambda each: abs(each[1] - 50 * CENT) + 20 * CENT * (each[0] in held))
