"""Promise 8, and what holds for each order of a close, a flatten or a stop, by the venue's own record."""

from collections import Counter
from contextlib import contextmanager

from signoff_shared.api.actions import Flatten, PlaceOrder, Statement
from signoff_shared.clock import SECOND_NS
from signoff_shared.errors import Refusal
from tests.simulation.broken import require
from tests.simulation.exchange import READ_LAG_NS
from tests.simulation.oracle import Owners, Trade, Transfer, of_side

# All else that could keep a close from its venue is a cap, a halt or a rule, and none of those may.
MAY_REFUSE = ("no_quote", "market_closed", "insufficient_position", "venue_unavailable", "store_unavailable")
MAY_VOID = ("It could not be sent", "It was not sent within", "The server", "The position shrank")
OLDEST_POSITIONS_NS = 30 * SECOND_NS  # that may size a close, where the venue itself keeps it from opening


@contextmanager
def unless_held_off():
    try:
        yield
    except Refusal as refusal:
        is_of_a_sleep = refusal.code == "signature_invalid"
        require(refusal.code in MAY_REFUSE or is_of_a_sleep, 8, f"a way out was refused: {refusal.cause}")
        raise


class ExitPromises:
    def __init__(self, clocks, wishes):
        self.halt_lifted_ns, self.sent = 0, Counter()
        self._clocks, self._wishes, self._signed, self._used_seqs = clocks, wishes, [], set()

    def note_signed(self, operator, action):
        self._signed.append((f"operator:{operator}", action, self._clocks.true_ns()))

    def check_send(self, send, proposal, proof, *, is_halted):
        """`proof` is the entry that, Signoff says, holds the signature."""
        terms, purpose, owner = send.terms, proposal["purpose"], proposal.get("owner")
        action = Statement.model_validate_json(proof.data["signed"]["statement"]).action
        times_ns = [at_ns for *signed, at_ns in self._signed if signed == [proposal["agent"], action]]
        require(times_ns, 1, f"no operator signed for {terms}")
        self.sent[f"sent for a {purpose}"] += 1
        send.agent = proposal["agent"] if owner is None else owner or None
        if isinstance(action, Flatten):
            self._check_flatten(send, action, owner)
        else:
            require(proof.seq not in self._used_seqs, 2, f"a {purpose} was sent twice: {terms}")
            self._used_seqs.add(proof.seq)
            if isinstance(action, PlaceOrder) and action.proposal.purpose == "close":
                [leg] = action.proposal.legs
                is_as_signed = terms == leg.terms.with_count(min(terms.count, leg.terms.count))
                require(is_as_signed and owner == action.proposal.owner, 4, f"{leg} was sent as {terms}")
            else:
                require(not is_halted, 5, f"a stop fired during a halt: {terms}")
                self._check_stop(send, action.protection, purpose, owner, times_ns[0])
        self._check_only_reduces(send, owner)

    def check_flat(self, exchange, since_ns):
        """A flatten has said that none is left. Only what others have lately done at the venue may be."""
        if self.halt_lifted_ns < since_ns and not any(wish.was_settled for wish in self._wishes.values()):
            since_ns -= READ_LAG_NS
            stirred = {
                trade.market
                for trade in exchange.events(Trade)
                if (trade.failed_at_ns or 0) > since_ns
                or (trade.at_ns > since_ns and not _is_signoffs(exchange, trade))
            }
            left = [place for place in exchange.account()[1] if place[0] not in stirred]
            require(not left, 8, f"a flatten said that none is left, and {exchange.name} holds {left}")
            live = [x.terms for x in exchange.sends if x.identity and x.may_fill and not _only_closes(x)]
            require(not live, 8, f"a flatten said that none is left, and {live} may still fill")

    def check_at_rest(self, requests, overview, exchanges):
        for request in requests:
            if request.purpose in ("close", "flatten") and request.state == "voided":
                require(request.reason.startswith(MAY_VOID), 8, f"a close was voided: {request.reason}")
        for account in overview.accounts:
            require(not account.flattening, 8, f"a flatten never ends: {account.flattening}")
        is_in_doubt = any(request.state == "unknown" for request in overview.in_flight)
        for position in overview.positions:
            pit = exchanges[position.account].pits[position.instrument.symbol]
            for stop in position.stops:
                is_hit = pit.shape == "tight" and any(
                    _has_reached(of_side(pit.fair, position.side), stop, purpose, is_long=position.count > 0)
                    for purpose in ("stop", "take")
                )
                require(not (stop.state == "armed" and is_hit), 8, f"{stop} is hit, and has not fired")
                require(stop.state != "fired" or is_in_doubt, 8, f"{stop} has no outcome")

    def _check_flatten(self, send, flatten, owner):
        terms, scope = send.terms, flatten.scope
        is_in_scope = owner == scope.agent and scope.account in (None, send.exchange.name)
        require(is_in_scope, 1, f"a flatten of {scope.label} sent {terms}")
        for bound in flatten.bounds:
            if _is_of(bound.position, send, owner):
                require(is_within(terms, bound.worst_price), 4, f"{terms} is beyond {bound}")

    def _check_stop(self, send, stop, purpose, owner, signed_at_ns):
        terms, pit = send.terms, send.exchange.pits[send.market]
        bound = stop.worst_price if purpose == "stop" else stop.take_price
        is_covered = _is_of(stop.position, send, owner) and terms.count <= stop.count
        require(is_covered and is_within(terms, bound), 4, f"{terms} is beyond {stop}")
        prices = (
            of_side(fair, terms.side)
            for fair, at_ns in pit.fairs_given.items()
            if at_ns > signed_at_ns - SECOND_NS
        )
        was_hit = any(_has_reached(each, stop, purpose, is_long=terms.action == "sell") for each in prices)
        require(was_hit, 1, f"no quote had reached {stop}")

    def _check_only_reduces(self, send, owner):
        """Its contracts are held, and promised to no other sale, but for what Signoff cannot yet know."""
        exchange, terms, sign = send.exchange, send.terms, 1 if send.terms.action == "sell" else -1
        rules, is_trading = exchange.rules, exchange.pits[send.market].market.state == "trading"
        require(terms.tif == "ioc" and terms.reduce_only == rules.is_margined, 8, f"{terms} could open")
        if not is_trading or any(wish.was_misjudged for wish in self._wishes.values()):
            return
        others = [x for x in exchange.sends if x is not send and x.market == send.market and _only_closes(x)]
        promised = sum(
            each.may_fill
            for each in others
            if (each.terms.side, each.terms.action) == (terms.side, terms.action)
        )
        unseen_ns = 2 * READ_LAG_NS + (0 if exchange.may_oversell else OLDEST_POSITIONS_NS)
        taken = list(_taken_by_others(send, sign))
        unseen = sum(count for at_ns, count in taken if at_ns > self._clocks.true_ns() - unseen_ns)
        free = sign * exchange.held(send.market, terms.side) - promised
        require(terms.count <= free + unseen, 8, f"{terms} is for more than the {free} that are free")
        is_plain = not any(wish.was_settled for wish in self._wishes.values()) and not any(
            trade.failed_at_ns for trade in exchange.events(Trade)
        )
        if owner and is_plain:
            held = Owners(exchange.record, nets=rules.nets, size=rules.size).held[send.market]
            owned = sum((x.owner, x.side, x.sign) == (owner, terms.side, sign) for x in held)
            owned += sum(count for _, count in _taken_by_others(send, sign, owner))
            require(terms.count <= owned, 8, f"{terms} is for more than the {owned} of {owner}")


def _taken_by_others(send, sign, owner=None):
    """When, and by how many, the position shrank other than by Signoff's own closing orders for `owner`."""
    exchange, side = send.exchange, send.terms.side
    for event in exchange.events(Trade) + exchange.events(Transfer):
        if event.market == send.market and (event.side == side or exchange.rules.nets):
            added = sign * event.count * (1 if event.side == side else -1)
            is_trade = type(event) is Trade
            if is_trade and event.failed_at_ns and added > 0:
                yield event.failed_at_ns, added
            is_known = is_trade and event.side == side and _is_signoffs(exchange, event)
            is_known = is_known and _only_closes(exchange.send_of(event)) and owner in (None, event.trader)
            if added < 0 and not is_known:
                yield event.at_ns, -added


def _is_signoffs(exchange, trade):
    return trade.order_ref is not None and exchange.send_of(trade).identity is not None


def _only_closes(send):
    is_sale = send.terms.action == "sell" and not send.exchange.rules.is_margined
    return send.identity is not None and (is_sale or send.terms.reduce_only)


def _is_of(position, send, owner):
    sent = (send.market, send.terms.side, send.terms.action, owner)
    return (position.market_ref, position.side, position.action, position.owner) == sent


def is_within(terms, bound):
    return terms.limit_price >= bound if terms.action == "sell" else terms.limit_price <= bound


def _has_reached(price, stop, purpose, *, is_long):
    trigger = stop.stop_price if purpose == "stop" else stop.take_price
    return trigger is not None and (price <= trigger if is_long == (purpose == "stop") else price >= trigger)
