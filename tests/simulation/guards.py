"""The main guards, each as the edit that removes it. The simulator must notice every one."""

import inspect
from contextlib import contextmanager
from textwrap import dedent
from types import CodeType

from signoff_server.core import closing, limits, lots, market, position_limits, rules, stops
from signoff_server.desk.admin import actions
from signoff_server.desk.approval import decide, idempotency
from signoff_server.desk.context import halt_state, requests
from signoff_server.desk.execution import amend, dispatch, make_room
from signoff_server.desk.exits import close_terms, firing, flatten_rounds
from signoff_server.desk.posttrade import booking, cash, order_updates, position_breaks
from signoff_server.desk.risk import daily_loss, deadman, exposure, pretrade
from signoff_server.store import day_open, events, ledger, limit_usage
from signoff_shared import allowlist

_OF_ORDERS = {
    "an approval needs the key": (actions.act, "who.must_have_signed()", "pass"),
    "a large order needs two operators": (decide.approve, "recheck.approvals_needed == 1", "True"),
    "expiry is checked at the decision": (requests.require_pending, "is_late = ", "is_late = False and "),
    "small orders have a budget": (rules.route, "taken_usd + assessment.notional_usd", "0"),
    "a retry is recognised": (
        idempotency.replay,
        "if not changed and not is_long_over:",
        "return None\n        if 0:",
    ),
    "a send is on disk first": (
        dispatch._send_leg,
        "leg = await desk.store.write(",
        "await _send_once(account, prepared)\n    leg = await desk.store.write(",
    ),
    "a send that times out is not repeated": (
        dispatch._send_leg,
        "answer = await _send_once(account, prepared)",
        "while isinstance(answer := await _send_once(account, prepared), Unknown): pass",
    ),
    "a lost reply is unknown, not refused": (order_updates.record_answer, "State.UNKNOWN", "State.REFUSED"),
    "a fill counts once": (booking.book_fill, "books.fill_by_ref(tx, account, fill.ref) or ", ""),
    "waiting and unknown requests reserve": (
        limit_usage.tally,
        "reserved_usd=reserved_usd or",
        "reserved_usd=",
    ),
    "sent orders use the daily caps": (limit_usage.tally, "used_usd=used_usd or", "used_usd="),
    "positions are capped": (position_limits.check_position, "if is_closing(market, terms) or", "if True or"),
    "an agent's exposure is capped": (limits._check_exposure, "or not opening:", "or True:"),
    "what waits counts as exposure": (exposure.agent_stakes, " and stake.request_id == leaving_out", ""),
    "a short counts as exposure": (events.owner_stakes, " + shorts", ""),
    "an event is capped across its markets": (
        pretrade.PretradeCheck.assess,
        "self.stakes(here)",
        "[x for x in self.stakes(here) if x.instrument_id == here]",
    ),
    "a pattern allows only what it matches": (allowlist.allows, "matches(pattern, symbol)", "True"),
    "a sell needs its contracts": (position_limits.check_position, "terms.count > free", "False"),
    "limits are checked again at approval": (decide._recheck_as_shown, "if recheck.blocker:", "if False:"),
    "the market is checked again at approval": (
        decide._recheck_as_shown,
        "_check_as_shown(stored, recheck, action)",
        "pass",
    ),
    "an approval lasts 30 s": (dispatch._obstacle, "return TOO_LATE if", "return None if"),
    "a halt is checked before each send": (dispatch._obstacle, "if halt and ", "if False and "),
    "an unstored halt survives a crash": (
        halt_state.HaltState.set,
        "self._rename(self._clear_file, self._set_file)",
        "1",
    ),
    "an order in flight is cancelled on arrival": (
        order_updates._claim,
        "if leg.cancel_reason and",
        "if False and",
    ),
    "the dead-man stops the agent's orders": (deadman.fire_if_due, "owner == name", "False"),
    "a check with no data parks the order": (  # with the grave warning, which parks most of the same orders
        rules.route,
        "if assessment.unchecked:",
        'if (warnings := [each for each in warnings if each.name != "no_quote"]) and False:',
    ),
    "an amendment waits for the old order to end": (
        amend.cancel_replaced,
        "if order := ",
        "if order := None and ",
    ),
}

OF_THE_BOOKS = {
    "an outside sale closes an agent's lots": (
        lots.post,
        "in lots if closes(",
        "in lots if (trade.trader or trade.kind != 'trade' or not lot.owner) and closes(",
    ),
    "a reversal is no new trade": (
        booking._reverse,
        "trade.is_void = True\n    ledger.post_fill(tx, trade)",
        "ledger.post_fill(tx, tx.add(FillRow(**trade.model_dump(exclude={'id'}) | {'ref': ref, "
        "'tag': 'reversal', 'action': _opposite(trade.action), 'fee_usd': -trade.fee_usd})))\n"
        "    trade.is_void = True\n    return",
    ),
    "buying the other side nets": (lots.closes, "else nets and", "else False and"),
    "a seller's own lots close first": (lots.post, "has_trader and lot.owner != trade.trader", "0"),
    "a late fill takes its place in time": (booking._book_trade, "at_ns=fill.at_ns,", "at_ns=tx.now_ns,"),
    "funding goes to those who held": (lots.share_payment, "held[lot.owner]", "held[None]"),
    "a deposit is no P&L": (ledger._payment_postings, '"interest"', '"deposit"'),
    "a wide book gives no mark": (market.Quote.mark_for, "/ 2 if", "/ 2 if 1 or"),
    "a day opens at the last marks": (day_open.open_day, "is_priced = ", "is_priced = False and "),
    "unexplained cash is shown": (cash.check_cash, "if is_open:", "if is_open:\n            return False"),
    "a position break is shown": (position_breaks.check_positions, "rest and place in lasting", "False"),
    "a spent loss cap latches": (daily_loss.latch_if_loss_spent, "if day and", "if False and"),
    "one agent's loss stops that agent": (daily_loss._capped_days, ", *days)", ",)"),
    "one agent's loss stops no other": (
        daily_loss.latch_if_loss_spent, "own_halt(scope,", "own_halt(Scope() if scope.agent else scope,"
    ),
    "an agent's day is of its own lots": (
        daily_loss.day_pnl, "if each.owner and agent in (None, each.owner)", "if each.owner"
    ),
    "an agent's day is over all its accounts": (daily_loss.agent_day_pnl, "in accounts]", "in accounts[:1]]"),
}  # fmt: skip

OF_EXITS = {
    "a halt leaves a close alone": (
        dispatch._obstacle,
        ' and clearance.proposal.purpose in ("order", *_BY_STOPS)',
        "",
    ),
    "a close is for no more than is free": (
        closing.Room._left_by,
        "max(min(in_account, held), ZERO)",
        "self.held",
    ),
    "a close cancels the sales in its way": (make_room.make_room, "room.free < count or ", ""),
    "a close cancels the bids that it would meet": (closing.Room.met_by, "in self.opposing", "in []"),
    "a close keeps to its owner's contracts": (closing.room_to_close, "if owner is not None:", "if False:"),
    "a close on margin is reduce-only": (close_terms.closing_order, "=market.payoff.is_margined", "=False"),
    "a flatten keeps to its bounds": (flatten_rounds._close_one, "action.worst_price(position)", "None"),
    "a stop fires once": (firing._conclude, "if (leg.state is State.VOIDED or", "if (True or"),
    "a stop keeps to its worst price": (firing._fire, "= hit.limit_price", "= market.prices[0].low"),
    "a stop waits for its trigger": (stops.find_hit, " and _has_reached(protection, trigger, price)", ""),
    "a stop that is hit fires": (firing._fire_if_hit, "if hit is None or", "if True or"),
    "an approval's better price is sent": (dispatch._send_leg, ", clearance.limit_price)", ", None)"),
}

GUARDS = _OF_ORDERS | OF_EXITS | OF_THE_BOOKS


@contextmanager
def without(guard):
    function, old, new = GUARDS[guard]
    source, guarded = dedent(inspect.getsource(function)), function.__code__
    assert source.count(old) == 1, f"{function.__qualname__} no longer has {old!r}"
    module = compile(source.replace(old, new), inspect.getfile(function), "exec")
    function.__code__ = next(each for each in module.co_consts if isinstance(each, CodeType))
    try:
        yield
    finally:
        function.__code__ = guarded
