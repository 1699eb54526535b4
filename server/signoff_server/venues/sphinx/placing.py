"""An approved order is staged, and then placed once. Before the approval Sphinx hears nothing of it."""

import json
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel

from signoff_server.core.intent import check_count, check_price
from signoff_server.core.market import Market
from signoff_server.core.records import VenueOrder
from signoff_server.venues.protocol import Accepted, Prepared, Refused, Unknown, if_found
from signoff_server.venues.sphinx import replies
from signoff_server.venues.sphinx.catalogue import Catalogue, instrument_id
from signoff_server.venues.sphinx.link import Declined, Link, NoAnswer
from signoff_server.venues.sphinx.orders import SeenOrders
from signoff_server.venues.sphinx.portfolio import MARGIN, SPOT
from signoff_shared.clock import MINUTE_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import OrderStatus, Terms

PLACE_WAITS_S = 18
SECOND_APPROVAL = (
    "Sphinx's credential is require_human. An order would wait there for a second approval, whose outcome "
    "Signoff cannot see and which a halt cannot take back."
)
_LOOK_THERE = "Look for it in Sphinx's terminal, and then use `signoff settle`."
_TOKEN_LIFE_NS = MINUTE_NS
_PLACED: dict[str, OrderStatus] = {
    "accepted_rested": "open",
    "accepted_fully_filled": "filled",
    "accepted_ioc_canceled": "canceled",
}
# Sphinx's codes are not published. One that is spelt like these is taken to mean the same.
_SAME_MEANING = {
    code.value: code
    for code in (
        *(Code.MARKET_CLOSED, Code.INVALID_PRICE, Code.INVALID_COUNT, Code.PRICE_OUT_OF_BAND),
        *(Code.INSUFFICIENT_BALANCE, Code.INSUFFICIENT_MARGIN, Code.INSUFFICIENT_POSITION),
        *(Code.POST_ONLY_WOULD_CROSS, Code.FOK_NOT_FILLABLE, Code.SELF_TRADE),
    )
}
# Signoff never repeats a token or an id. If Sphinx says so, something between repeated a call that worked.
_SIGNS_OF_A_REPEAT = ("confirm_token", "idempoten", "duplicate")


class _Draft(BaseModel):
    """What `Prepared.payload` holds."""

    fields: dict[str, Any]
    order: VenueOrder  # as it will stand, but for its ref


class Placing:
    def __init__(self, link: Link, catalogue: Catalogue, seen: SeenOrders, clock: Clock) -> None:
        self._link, self._catalogue, self._seen, self._clock = link, catalogue, seen, clock
        self._staged: dict[Prepared, str | Refused] = {}  # a confirm token is never written down

    async def objection(self) -> Refused | None:
        limits = await self._link.read(replies.Limits, "get_limits", urgent=True)
        needs_human = limits.scope.approval_mode == "require_human"
        return Refused(Code.VENUE_REFUSED, SECOND_APPROVAL) if needs_human else None

    async def prepare(self, market: Market, terms: Terms, unique_id: str) -> Prepared:
        check_price(terms.limit_price, terms.side, market)
        check_count(terms.count, market)
        id_, now_ns = instrument_id(market.ref), self._clock()
        pips, off_tick = divmod(terms.limit_price, await self._catalogue.pip_usd(id_))
        if off_tick:
            raise Refusal(Code.INVALID_PRICE, "The market's tick has just changed.")
        fields = {
            "instrument_id": id_,
            "side": terms.side,
            "action": terms.action,
            "order_type": "limit",  # a market order has its bound by now
            "count": int(terms.count),
            "price_pips": int(pips),
            "tif": terms.tif,
            "sub_account_id": SPOT if market.kind == "event" else MARGIN,
            "reduce_only": terms.reduce_only or None,
            "post_only": terms.post_only or None,
            "stp_qualifier": terms.stp_qualifier,
        }
        draft = _Draft(fields=fields, order=VenueOrder.placed(terms, "", unique_id, market.ref, now_ns))
        prepared = Prepared(unique_id, market.ref, draft.model_dump_json(), now_ns)
        staged = await self.objection() or await self._stage(fields)
        await self._link.throttle.take(urgent=True)
        live = {old: it for old, it in self._staged.items() if now_ns - old.prepared_at_ns < _TOKEN_LIFE_NS}
        self._staged = live | {prepared: staged}
        return prepared

    async def send(self, prepared: Prepared) -> Accepted | Refused | Unknown:
        token = self._staged.pop(prepared, Refused(Code.NEVER_SENT, "It has no confirm token."))
        if isinstance(token, Refused):
            return token
        fields = _Draft.model_validate_json(prepared.payload).fields
        arguments = fields | {"confirm_token": token, "client_order_id": prepared.identity}
        try:
            placed = await self._link.call(replies.Placed, "place_order", arguments, PLACE_WAITS_S)
        except NoAnswer as silence:
            if not silence.may_have_arrived:
                return Refused(Code.NEVER_SENT, silence.cause)
            return Unknown(f"{silence.cause} {_LOOK_THERE}")
        except Declined as declined:
            is_repeat = any(sign in declined.failure.code.lower() for sign in _SIGNS_OF_A_REPEAT)
            if is_repeat or not _is_refusal(declined):
                return Unknown(f"{declined.cause} {_LOOK_THERE}")
            return _declined(declined)
        if placed.status == "pending_approval":
            held = self._link.quote(f"Sphinx holds it for its own approval, as {placed.pending_id}.")
            return Unknown(f"{held} Decide it in Sphinx's terminal, and then use `signoff settle`.")
        unclear = Unknown(f"Sphinx gave its status as {self._link.quote(placed.status)}. {_LOOK_THERE}")
        return self._outcome(prepared, placed) or unclear

    async def find(self, prepared: Prepared) -> Accepted | Refused | None:
        """Sphinx has no look-up by client id, and an order with the same terms may be somebody else's.

        Another Signoff has the look-up. Without it only an operator ends an unknown outcome.
        """
        if "get_request" not in await self._link.tools():
            return None
        asking = self._link.read(replies.Placed, "get_request", client_order_id=prepared.identity)
        return self._outcome(prepared, placed) if (placed := await if_found(asking)) else None

    async def _stage(self, fields: dict[str, Any]) -> str | Refused:
        try:
            staged = await self._link.read(replies.Staged, "stage_order", urgent=True, **fields)
        except Declined as declined:
            if not _is_refusal(declined):
                raise
            return _declined(declined)
        if (why := staged.would_reject) or not staged.confirm_token:
            named = why if isinstance(why, dict) else {"code": why}
            words = named.get("error") or json.dumps(why, default=str)
            return _refused(str(named.get("code")), self._link.quote(f"Sphinx would reject it: {words}"))
        return staged.confirm_token

    def _outcome(self, prepared: Prepared, placed: replies.Placed) -> Accepted | Refused | None:
        if placed.status == "rejected":
            reason = placed.reject_reason or "no reason given"
            return _refused(reason, self._link.quote(f"Sphinx rejected it: {reason}."))
        if placed.status not in _PLACED or not placed.order_id or placed.filled_count is None:
            return None
        order = replace(
            _Draft.model_validate_json(prepared.payload).order,
            ref=str(placed.order_id),
            filled_count=placed.filled_count,
            status=_PLACED[placed.status],
        )
        self._seen.keep(order)
        return Accepted(order)


def _is_refusal(declined: Declined) -> bool:
    """A client error. A timeout or a server error may have come after the order was taken."""
    return declined.failure.status in range(400, 499) and declined.failure.status != 408


def _declined(declined: Declined) -> Refused:
    if declined.failure.status == HTTPStatus.TOO_MANY_REQUESTS:  # busy, which passes
        return Refused(Code.VENUE_UNAVAILABLE, declined.cause)
    return _refused(declined.failure.code, declined.cause)


def _refused(code: str, reason: str) -> Refused:
    return Refused(_SAME_MEANING.get(code, Code.VENUE_REFUSED), reason)
