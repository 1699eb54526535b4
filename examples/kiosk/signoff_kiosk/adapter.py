"""The dealer as a `signoff_venue.Venue`. It only translates, and says how sure it is of each send."""

import json
from collections.abc import Callable
from decimal import Decimal
from typing import TypeVar

import signoff_venue as signoff
from signoff_kiosk.dealer import MOST_COUNT, PRICES, Dealer, Declined, Trade

T = TypeVar("T")

ZERO, CENT = Decimal(0), Decimal("0.01")
RAIN = signoff.Market(
    ref="RAIN",
    symbol="RAIN",
    title="Will it rain? (simulated, and never settles)",
    kind="event",
    state="trading",
    prices=(signoff.PriceRange(CENT, 1 - CENT, CENT),),
    fees=signoff.Fees(taker_rate=ZERO, maker_rate=ZERO),
    tifs=("ioc", "fok"),
    simulated=True,
)


class Kiosk:
    capabilities = signoff.Capabilities(protection="No order rests.", simulated=True, shows_client_ids=True)

    def __init__(self, dealer: Dealer, clock: signoff.Clock) -> None:
        self._dealer, self._clock = dealer, clock

    async def markets(self, query: signoff.MarketQuery) -> signoff.Page[signoff.Market]:
        if query.cursor is not None:
            raise signoff.bad_cursor()
        return signoff.Page([RAIN] if query.matches(RAIN.kind, f"{RAIN.symbol} {RAIN.title}") else [])

    async def market(self, market_ref: str) -> signoff.Market:
        if market_ref != RAIN.ref:
            raise signoff.Refusal(signoff.Code.NOT_FOUND, "The kiosk has only RAIN.")
        return RAIN

    async def book(self, market_ref: str) -> signoff.Book:
        await self.market(market_ref)
        bid, ask = (signoff.Level(PRICES["yes", action], Decimal(MOST_COUNT)) for action in ("sell", "buy"))
        return signoff.Book((bid,), (ask,), self._clock())

    async def balances(self) -> list[signoff.Balance]:
        return [signoff.Balance("spot", _read(self._dealer.cash_usd), held_usd=ZERO)]

    async def positions(self) -> list[signoff.Position]:
        held = _read(self._dealer.held).items()
        return [signoff.Position(RAIN.ref, side, Decimal(n), PRICES[side, "buy"]) for side, n in held if n]

    async def open_orders(self) -> list[signoff.VenueOrder]:
        await self.status()  # an empty list must not stand for no answer
        return []

    async def order(self, order_ref: str, market_ref: str) -> signoff.VenueOrder | None:
        return next(
            (_order(each) for each in _read(self._dealer.trades) if each.client_id == order_ref), None
        )

    async def fills(self, since_ns: int) -> list[signoff.Fill]:
        return [_fill(each) for each in _read(self._dealer.trades) if each.at_ns >= since_ns]

    async def settlements(self, since_ns: int) -> list[signoff.Settlement]:
        return []

    async def status(self) -> signoff.VenueStatus:
        _read(self._dealer.cash_usd)
        return signoff.VenueStatus(failing=[])

    async def prepare(self, market: signoff.Market, terms: signoff.Terms, unique_id: str) -> signoff.Prepared:
        order = [unique_id, terms.side, terms.action, int(terms.count), str(terms.limit_price), terms.tif]
        return signoff.Prepared(unique_id, market.ref, json.dumps(order), self._clock())

    async def send(self, prepared: signoff.Prepared) -> signoff.Accepted | signoff.Refused | signoff.Unknown:
        try:
            trade = self._dealer.trade(*json.loads(prepared.payload))
        except Declined as declined:
            return signoff.Refused(signoff.Code.VENUE_REFUSED, str(declined))
        except ConnectionRefusedError:
            return signoff.Refused(signoff.Code.NEVER_SENT, "The kiosk could not be reached.")
        except OSError:
            return signoff.Unknown("The kiosk did not reply.")
        return signoff.Accepted(_order(trade), (_fill(trade),))

    async def find(self, prepared: signoff.Prepared) -> signoff.Accepted | None:
        order = await self.order(prepared.identity, prepared.market_ref)
        return signoff.Accepted(order) if order else None

    async def cancel(self, order_ref: str, market_ref: str) -> signoff.VenueOrder | None:
        return await self.order(order_ref, market_ref)  # each has ended already

    async def close(self) -> None:
        self._dealer.close()


def _read(call: Callable[[], T]) -> T:
    try:
        return call()
    except OSError:
        raise signoff.Refusal(signoff.Code.VENUE_UNAVAILABLE, "The kiosk did not answer.") from None


def _order(trade: Trade) -> signoff.VenueOrder:
    return signoff.VenueOrder(
        ref=trade.client_id,
        identity=trade.client_id,
        market_ref=RAIN.ref,
        side=trade.side,
        action=trade.action,
        limit_price=Decimal(trade.limit_price),
        tif=trade.tif,
        count=Decimal(trade.count),
        filled_count=Decimal(trade.count),
        status="filled",
        created_at_ns=trade.at_ns,
    )


def _fill(trade: Trade) -> signoff.Fill:
    return signoff.Fill(
        ref=trade.client_id,
        order_ref=trade.client_id,
        market_ref=RAIN.ref,
        side=trade.side,
        action=trade.action,
        count=Decimal(trade.count),
        price=trade.price,
        fee_usd=ZERO,
        is_maker=False,
        at_ns=trade.at_ns,
    )
