"""End whatever was asked for, approved or signed in a market at its prices and counts before an action."""

from decimal import Decimal

from signoff_server.core.corporate_actions import CorporateAction, name_of
from signoff_server.core.lifecycle import IN_DOUBT, RESERVING, UNSENT
from signoff_server.desk.context.confirm_tokens import TOKEN_LIFE_NS
from signoff_server.desk.context.desk import SIGNOFF, Desk
from signoff_server.desk.risk.mass_cancel import want_canceled
from signoff_server.desk.risk.stops import end_stop, fail_stop
from signoff_server.store.orders import resting_orders
from signoff_server.store.records import EntryRow
from signoff_server.store.requests import requests_in
from signoff_server.store.stops import stops_in
from signoff_server.store.tx import Tx
from signoff_shared.exits import Protection
from signoff_shared.money import CENT, usd_price
from signoff_shared.orders import State


def end_old_terms(desk: Desk, tx: Tx, instrument_id: int, action: CorporateAction, by_ns: int) -> None:
    """Those made by that time. An order placed outside Signoff is left alone."""
    reason = f"Its count and price are from before the {name_of(action.kind)} of {action.market_ref}."
    for stored in requests_in(tx, *RESERVING):
        legs = [leg for leg in stored.legs if leg.instrument_id == instrument_id]
        if legs and stored.request.created_at_ns <= by_ns and not stored.request.is_close:
            for leg in legs:
                leg.cancel_reason = leg.cancel_reason or (reason if leg.state in IN_DOUBT else None)
            if stored.legs_in(*UNSENT):
                stored.end(tx, State.VOIDED, SIGNOFF, "voided", reason)
    for order in resting_orders(tx):
        is_old = order.instrument_id == instrument_id and order.created_at_ns <= by_ns
        if is_old and order.agent:  # with a close that waits for the open
            want_canceled(desk, tx, order, SIGNOFF, reason)
    for stop in stops_in(tx, instrument_id):
        if tx.get(EntryRow, stop.signed_seq).at_ns > by_ns:
            continue
        if not stop.count:
            end_stop(tx, stop, SIGNOFF, reason)
        elif stop.state != "failed":  # one that has fired could be armed again
            fail_stop(tx, stop, stop.count, f"{reason} {_how_to_renew(stop.protection, action)}")
    if tx.now_ns - by_ns < TOKEN_LIFE_NS:
        tx.after_commit(lambda: desk.tokens.expire_in(instrument_id, tx.now_ns))


def _how_to_renew(protection: Protection, action: CorporateAction) -> str:
    if not (action.old_count and action.new_count):
        return "Protect the position again."

    def now(price: Decimal) -> str:
        converted = price * action.old_count / action.new_count
        return usd_price(converted.quantize(CENT if converted >= 1 else CENT * CENT))

    triggers = (("stop", protection.stop_price), ("take-profit", protection.take_price))
    same = " and ".join(f"a {name} at {now(price)}" for name, price in triggers if price is not None)
    return f"Protect the new shares of {action.new_market_ref}: the same would be {same}."
