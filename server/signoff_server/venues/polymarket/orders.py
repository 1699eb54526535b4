"""Place, look up and cancel orders. An order's id is its hash, so it is known before it is sent."""

import asyncio
import re
from collections import defaultdict
from dataclasses import replace
from decimal import Decimal

import httpx
from pydantic import RootModel

from signoff_server.core.records import VenueOrder
from signoff_server.venues.polymarket.catalogue import Catalogue
from signoff_server.venues.polymarket.drafting import Draft, draft_order
from signoff_server.venues.polymarket.fills import read_fills
from signoff_server.venues.polymarket.hosts import answered
from signoff_server.venues.polymarket.replies import judge, with_fills
from signoff_server.venues.polymarket.rows import CancelReply, ClobOrder, ClobPage, ns_of
from signoff_server.venues.polymarket.session import Session
from signoff_server.venues.protocol import Accepted, CancelAnswer, Prepared, Refused, Unknown
from signoff_server.venues.remote.buying import try_briefly
from signoff_server.venues.remote.lenient import OrNone
from signoff_server.venues.remote.throttle import Throttle
from signoff_shared.clock import HOUR_NS, SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_refusal
from signoff_shared.money import ZERO
from signoff_shared.orders import Side, Terms, TimeInForce

READ_LAG_NS = 30 * SECOND_NS
MOST_IN_BATCH = 50  # it takes 1,000, but each counts against a burst of 120
_MOST_REMEMBERED = 10_000
_TIFS: dict[str | None, TimeInForce] = {"FAK": "ioc", "FOK": "fok"}
_NOT_ON_THE_BOOK = re.compile(r"already (cancel|match)|matched orders", re.I)


class _OrderOrOdd(RootModel[OrNone[ClobOrder]]):
    """A record that cannot be read says as little as none."""


class Orders:
    def __init__(self, session: Session, catalogue: Catalogue, clock: Clock, expiry_s: int | None) -> None:
        self._session, self._catalogue, self._clock, self._expiry_s = session, catalogue, clock, expiry_s
        # The venue limits the two apart, so a cancel never waits behind an order.
        self._placing, self._canceling = Throttle(35, 50), Throttle(70, 100)
        # What the venue last said of each order that it took, for when it stops showing one.
        self._remembered: dict[str, VenueOrder] = {}
        self._gone_since_ns: dict[str, int] = {}  # when a cancel first found an order off the book

    async def prepare(self, market_ref: str, terms: Terms, unique_id: str) -> Prepared:
        await self._session.log_in()
        await self._placing.take()
        listing, rules = await self._catalogue.get(market_ref), await self._catalogue.rules(market_ref)
        if rules is None:
            raise Refusal(Code.MARKET_CLOSED, "Polymarket has no book for this market.")
        now_ns, signer = self._clock(), self._session.signer
        draft = draft_order(
            listing, rules, terms, signer, unique_id=unique_id, now_ns=now_ns, expiry_s=self._expiry_s
        )
        return Prepared(draft.order.ref, market_ref, draft.model_dump_json(), now_ns)

    async def send(self, prepared: Prepared) -> Accepted | Refused | Unknown:
        draft, credentials = Draft.model_validate_json(prepared.payload), self._session.credentials
        if credentials is None:
            return Refused(Code.NEVER_SENT, "It was prepared before a restart.")
        sent = await self._session.write(
            "POST", "/order", draft.body | {"owner": credentials.key}, self._placing
        )
        answer = judge(self._session.clob, sent, draft.order) if isinstance(sent, httpx.Response) else sent
        if isinstance(answer, Accepted):
            self._remember(answer.order)
        return await self._without_rest(answer, draft.order) if draft.cancels_rest else answer

    async def find(self, prepared: Prepared) -> Accepted | None:
        sent = Draft.model_validate_json(prepared.payload).order
        order = await self._look_up(sent.ref) or await self._from_traces(sent.ref, sent.market_ref, sent)
        if order is None and self._is_past_lag(sent.created_at_ns):
            order = self._remembered.get(sent.ref)  # a confirmed cancel has shown that it was placed
        return Accepted(self._remember(order)) if order else None

    async def open(self) -> list[VenueOrder]:
        return [order for order in await self._listed() if order.status == "open"]

    async def get(self, ref: str, market_ref: str) -> VenueOrder | None:
        known = self._remembered.get(ref)
        order = await self._look_up(ref) or await self._from_traces(ref, market_ref, known)
        if order is None and known and self._has_ended(known):
            order = _ended(known)
        return self._remember(order) if order else None

    async def cancel(self, ref: str, market_ref: str) -> VenueOrder | None:
        reply = await self._ask_to_cancel(ref)
        is_long_gone = self._is_long_gone(ref, (reply.not_canceled or {}).get(ref, ""))
        has_ended = ref in reply.canceled or is_long_gone
        if has_ended and (known := self._remembered.get(ref)):
            self._remember(_ended(known))
        # Its status may lag the cancel. But without its fills, an amendment could replace what has traded.
        order = await self.get(ref, market_ref)
        if order is None and is_long_gone:
            raise Refusal(Code.ORDER_NOT_OPEN, "Polymarket says that it has ended, and has no record of it.")
        if order and (has_ended or order.status != "open"):
            self._gone_since_ns.pop(ref, None)
            return self._remember(_ended(order))
        return order

    async def cancel_batch(self, orders: list[VenueOrder]) -> list[CancelAnswer]:
        """In one call. One read of the trades then stands in for a look-up of each.

        One that the batch leaves has filled, ended or is delayed, and is asked about by itself.
        """
        canceled = await self._ask_to_cancel_all([order.ref for order in orders])
        gone = [self._remember(_ended(order)) for order in orders if order.ref in canceled]
        filled = await self._filled_counts(gone) if gone else {}

        async def outcome(order: VenueOrder) -> CancelAnswer:
            if order.ref not in canceled:
                return await or_refusal(self.cancel(order.ref, order.market_ref))
            # The confirmed cancel outweighs any read that lags.
            filled_count = max(order.filled_count, filled[order.ref])
            return self._remember(with_fills(order, filled_count, has_ended=True))

        return await asyncio.gather(*map(outcome, orders))

    async def _ask_to_cancel(self, ref: str) -> CancelReply:
        await self._session.log_in_once()
        await self._canceling.take(urgent=True)
        sent = await self._session.write("DELETE", "/order", {"orderID": ref}, self._canceling)
        return self._session.clob.parse(CancelReply, answered(sent))

    async def _ask_to_cancel_all(self, refs: list[str]) -> set[str]:
        session, throttle = self._session, self._canceling
        await session.log_in_once()
        await throttle.take(len(refs), urgent=True)
        answer = answered(await session.write("DELETE", "/orders", refs, throttle))
        if not answer.is_success and answer.status_code != httpx.codes.TOO_MANY_REQUESTS:
            return set()  # whatever is wrong with batches must not keep orders resting
        return set(session.clob.parse(CancelReply, answer).canceled)

    async def _filled_counts(self, orders: list[VenueOrder]) -> dict[str, Decimal]:
        since_ns = min(order.created_at_ns for order in orders) - HOUR_NS  # the two clocks may differ
        market_ref, *others = {order.market_ref for order in orders}
        counts: dict[str, Decimal] = defaultdict(Decimal)
        for fill in await read_fills(
            self._session, self._catalogue, since_ns, None if others else market_ref
        ):
            if fill.order_ref and not fill.has_failed:
                counts[fill.order_ref] += fill.count
        return counts

    async def _without_rest(
        self, answer: Accepted | Refused | Unknown, sent: VenueOrder
    ) -> Accepted | Refused | Unknown:
        """One whose reply was lost is cancelled by its hash. It stays unknown until reads show its fills."""
        if isinstance(answer, Accepted) and answer.order.status == "open":
            ref = answer.order.ref
            return Accepted(await try_briefly(self.cancel(ref, sent.market_ref)) or answer.order)
        if isinstance(answer, Unknown):
            await try_briefly(self._cancel_unseen(sent))
        return answer

    async def _cancel_unseen(self, sent: VenueOrder) -> None:
        if sent.ref in (await self._ask_to_cancel(sent.ref)).canceled:
            self._remember(_ended(sent))

    def _is_long_gone(self, ref: str, why_not_canceled: str) -> bool:
        """The same words fit an order that has just filled, or not yet arrived. So reads get their time."""
        if not _NOT_ON_THE_BOOK.search(why_not_canceled):
            self._gone_since_ns.pop(ref, None)
            return False
        return self._is_past_lag(self._gone_since_ns.setdefault(ref, self._clock()))

    async def _look_up(self, ref: str) -> VenueOrder | None:
        answer = await self._session.read(f"/data/order/{ref}")
        is_blank = answer.is_success and answer.text.strip() in ("", "null")
        if is_blank or answer.status_code == httpx.codes.NOT_FOUND:
            return None
        row = self._session.clob.parse(_OrderOrOdd, answer).root
        return next(iter(await self._translated([row] if row else [])), None)

    async def _listed(self, ref: str | None = None) -> list[VenueOrder]:
        rows = await self._session.get_all(ClobPage[ClobOrder], "/data/orders", {"id": ref})
        return await self._translated(list({row.id: row for row in rows if ref in (None, row.id)}.values()))

    async def _translated(self, rows: list[ClobOrder]) -> list[VenueOrder]:
        sides, now_ns = await self._catalogue.sides(row.named for row in rows), self._clock()
        orders = (order_of(row, sides[row.asset_id], now_ns) for row in rows if row.asset_id in sides)
        return [self._remember(order) for order in orders]

    async def _from_traces(self, ref: str, market_ref: str, known: VenueOrder | None) -> VenueOrder | None:
        """The look-up has been empty for orders that filled, so the list and the trades are asked too."""
        if listed := await self._listed(ref):
            return listed[0]
        if known is None:  # fills tell neither an order's size nor whether more of it rests
            return None
        since_ns = known.created_at_ns - HOUR_NS  # the two clocks may differ
        in_market = await read_fills(self._session, self._catalogue, since_ns, market_ref)
        filled_count = sum((fill.count for fill in in_market if fill.order_ref == ref), ZERO)
        return with_fills(known, filled_count, has_ended=self._has_ended(known)) if filled_count else None

    def _has_ended(self, order: VenueOrder) -> bool:
        """One that can rest is never ended by its absence."""
        return order.status != "open" or (order.tif != "gtc" and self._is_past_lag(order.created_at_ns))

    def _is_past_lag(self, at_ns: int) -> bool:
        return self._clock() - at_ns > READ_LAG_NS

    def _remember(self, order: VenueOrder) -> VenueOrder:
        """With what was known before, since a lagging read can neither reopen it nor take back a fill."""
        if known := self._remembered.pop(order.ref, None):
            has_ended = known.status != "open" or order.status != "open"
            order = with_fills(order, max(order.filled_count, known.filled_count), has_ended=has_ended)
            order = replace(order, identity=known.identity)
        self._remembered[order.ref] = order
        if len(self._remembered) > _MOST_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        return order


def order_of(row: ClobOrder, side: Side, now_ns: int) -> VenueOrder:
    """A status or type that is new to Signoff counts as open, so that a halt still cancels the order."""
    order = VenueOrder(
        ref=row.id,
        identity=row.id,
        market_ref=row.market,
        side=side,
        action=row.side,
        limit_price=row.price,
        tif=_TIFS.get(row.order_type, "gtc"),
        count=row.original_size,
        filled_count=ZERO,
        status="open",
        created_at_ns=ns_of(row.created_at) if row.created_at else now_ns,
    )
    has_ended = (row.status or "").startswith(("MATCHED", "CANCEL", "INVALID"))
    was_killed = row.status == "UNMATCHED" and order.tif != "gtc"
    return with_fills(order, row.size_matched, has_ended=has_ended or was_killed)


def _ended(order: VenueOrder) -> VenueOrder:
    return with_fills(order, order.filled_count, has_ended=True)
