"""The four exchanges' orders and fills, in one form. It is still in ParlayX's own tokens."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import parlayx
from pydantic import BaseModel

from signoff_server.venues.parlayx.bodies import Body
from signoff_server.venues.parlayx.listings import exact, nanoseconds
from signoff_shared.clock import SECOND_NS
from signoff_shared.money import CENT, MICRO, ZERO, plain
from signoff_shared.orders import TimeInForce

OrderView = (
    parlayx.PolymarketOrderView
    | parlayx.KalshiOrderView
    | parlayx.ProphetXOrderView
    | parlayx.LimitlessOrderView
)

_MATCHED_AT_ONCE_NS = 2 * SECOND_NS


@dataclass(frozen=True)
class Row:
    ref: str
    token: str
    is_buy: bool  # on Kalshi, of YES
    status: str
    tif: TimeInForce
    post_only: bool
    price: Decimal | None  # a market order shows none
    count: Decimal | None  # nor does one sized in dollars show this
    size: Decimal  # as it was sent: shares, or dollars
    filled_count: Decimal | None  # None: only its fills tell
    filled_usd: Decimal | None  # ProphetX tells this instead
    created_at_ns: int
    updated_at_ns: int
    client_id: str | None = None
    error: str | None = None
    pays_in_shares: bool = False  # as a Limitless buy does its fee
    matched_count: Decimal | None = None  # of such an order, before the fee

    @property
    def has_ended(self) -> bool:
        return self.status in ("FILLED", "CANCELLED", "REJECTED")

    @property
    def shape(self) -> str:
        return _shape(self.token, self.is_buy, self.size, self.price)


def shape_of(body: Body) -> str:
    """All that ParlayX's record of this order will have in common with it."""
    price = body.get("price") or body["timeInForce"].get("price")
    return _shape(
        token_of(body),
        body.get("side", "BUY") in ("BUY", "BID"),
        Decimal(next(body[name] for name in ("size", "amount", "count", "quantity") if name in body)),
        _amount(price),
    )


def token_of(body: Body) -> str:
    return str(next(body[name] for name in ("tokenId", "ticker", "strikeId") if name in body))


def _shape(token: str, is_buy: bool, size: Decimal, price: Decimal | None) -> str:
    return f"{token} {'buy' if is_buy else 'sell'} {plain(size)} at {plain(price) if price else 'market'}"


def _amount(text: str | None) -> Decimal | None:
    return None if text is None else Decimal(text)


def row_of(view: OrderView) -> Row:
    common: dict[str, Any] = {
        "ref": str(view.order_id),
        "status": str(view.status),
        "post_only": bool(view.post_only),
        "price": _amount(view.price),
        "created_at_ns": nanoseconds(view.created_at),
        "updated_at_ns": nanoseconds(view.updated_at),
        "filled_usd": None,
    }
    if isinstance(view, parlayx.KalshiOrderView):
        count, filled = Decimal(view.count), Decimal(view.filled_count or 0)
        sizes: dict[str, Any] = {"count": count, "size": count, "filled_count": filled}
        is_bid, client_id = view.side == "BID", view.client_order_id
        return Row(**common, **sizes, token=view.ticker, is_buy=is_bid, tif="gtc", client_id=client_id)
    if isinstance(view, parlayx.ProphetXOrderView):
        stake_usd = exact(view.quantity)
        sizes = {
            "count": stake_usd // (Decimal(view.price) * MICRO) * MICRO,
            "size": stake_usd,
            "filled_count": None,
        }
        is_fok = view.time_in_force is not None and view.time_in_force.type == "FOK"
        common["filled_usd"] = exact(view.filled_quantity or 0.0)
        return Row(**common, **sizes, token=view.strike_id, is_buy=True, tif="fok" if is_fok else "gtc")
    is_buy = view.side == "BUY"
    # Limitless says what has filled only once the order has ended.
    is_untold = isinstance(view, parlayx.LimitlessOrderView) and view.filled_shares is None
    if isinstance(view, parlayx.LimitlessOrderView) and is_buy:
        matched_count = _amount(view.filled_shares)
        common |= {"pays_in_shares": True, "matched_count": matched_count}
        is_untold = matched_count != 0
    return Row(
        **common,
        token=view.token_id,
        is_buy=is_buy,
        tif="gtc" if view.type == "LIMIT" else "ioc",
        count=_amount(view.size or (None if is_buy else view.amount)),
        size=Decimal(view.size or view.amount or 0),
        filled_count=None if is_untold else Decimal(view.filled_shares or 0),
        error=(view.error.message or view.error.code) if view.error else None,
    )


class FillRow(BaseModel, frozen=True):
    ref: str
    order_ref: str
    token: str
    is_buy: bool
    count: Decimal
    price: Decimal
    fee_usd: Decimal
    is_maker: bool
    at_ns: int
    withheld_count: Decimal = ZERO  # matched, and kept by the exchange as its fee; not in `count`


def fill_of(view: Any, order: Row) -> FillRow:
    """ParlayX does not say who made the market. A fill that came after the order had rested is a maker's."""
    at_ns = nanoseconds(view.occurred_at)
    is_kalshi = isinstance(view, parlayx.KalshiFillView)
    fill = FillRow(
        ref=str(view.fill_id),
        order_ref=order.ref,
        token=order.token,
        is_buy=order.is_buy,
        count=view.count if is_kalshi else view.shares,
        price=view.price,
        fee_usd=view.fee_cents * CENT if view.fee_usd is None else view.fee_usd,
        is_maker=order.post_only
        or (order.tif == "gtc" and at_ns - order.created_at_ns > _MATCHED_AT_ONCE_NS),
        at_ns=at_ns,
    )
    return _less_its_fee(fill) if order.pays_in_shares and min(fill.fee_usd, fill.price) > 0 else fill


def _less_its_fee(buy: FillRow) -> FillRow:
    """Limitless charges for all the shares and delivers fewer. What was paid for the rest is the fee."""
    withheld_count = (buy.fee_usd / buy.price).quantize(MICRO)
    net = {"count": buy.count - withheld_count, "fee_usd": withheld_count * buy.price}
    return buy.model_copy(update=net | {"withheld_count": withheld_count})


def explains(fills: list[FillRow], order: Row) -> bool:
    """Whether these are all the fills that the order says it has. They can be recorded after it."""
    if order.status == "FILLED" and not fills:
        return False
    if order.filled_usd is not None:
        return sum((fill.count * fill.price + CENT for fill in fills), ZERO) >= order.filled_usd
    matched_count = sum((fill.count + fill.withheld_count for fill in fills), ZERO)
    return matched_count >= (order.matched_count or order.filled_count or ZERO)
