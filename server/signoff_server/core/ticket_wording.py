"""Puts what an order would do into sentences, once for every client."""

from decimal import ROUND_FLOOR, Decimal

from signoff_server.core import spot_wording, valuation
from signoff_server.core.assessment import LegValue
from signoff_server.core.candidate import Candidate
from signoff_shared.api.sentences import ARROW, DOT, Fact, Phrase, Sentence, fact, sentence
from signoff_shared.api.views import InstrumentView, OrderView
from signoff_shared.money import CENT, quantity, usd, usd_price
from signoff_shared.orders import Side

BATCH = fact("Batch", "Sent one by one: the venue may take some and refuse others.")


def stakes(
    order: Candidate, mark: Decimal | None, is_exit: bool, preview: valuation.MarginPreview | None
) -> list[Sentence]:
    market, terms = order.market, order.terms
    stake = valuation.stakes(market, terms, mark)
    lost, fee = Phrase(usd(stake.loss_usd), "bad.strong"), usd(stake.fee_usd)
    fees = Phrase(f"fees of {fee} included", "muted")
    if market.payoff.is_outright:
        return spot_wording.purchase(order) if terms.action == "buy" else [_sale(stake.win_usd, is_exit)]
    if stake.adverse_move is None:
        won = Phrase(usd(stake.win_usd), "good.strong")
        against = " against keeping them" * (terms.action == "sell")
        both = sentence("Can lose ", lost, DOT, "can win ", won, against, DOT, fees)
        return [_sale(stake.win_usd, is_exit) if is_exit else both]
    price = preview.liquidation_price if preview else None
    liquidation = (
        "no price liquidates it" if preview and price is None else f"est. liquidation {usd_price(price)}"
    )
    if is_exit:
        return [_sale(stake.win_usd, is_exit), sentence(Phrase(f"Fees of {fee}", "muted"), DOT, liquidation)]
    move = f" if the price moves {usd_price(stake.adverse_move)} against it, and can lose more"
    margin = Phrase(
        usd(valuation.initial_margin_usd(market, terms.count, terms.limit_price, mark)), "text.strong"
    )
    return [sentence("Loses ", lost, move), sentence("Margin ", margin, DOT, liquidation, DOT, fees)]


def _sale(win_usd: Decimal | None, is_exit: bool) -> Sentence:
    """Unless it is margined, what a sale can win is its proceeds at the limit, less the fee."""
    if win_usd is None:
        return [Phrase("An exit: it only reduces the position", "text.strong")]
    least = usd(win_usd.quantize(CENT, ROUND_FLOOR))
    what = "An exit" if is_exit else "A sale"
    return [Phrase(f"{what}: if it all fills, it brings in at least {least} after fees", "text.strong")]


def replaces(order_id: int, old: OrderView | None) -> Fact:
    if old is None or old.status != "open":
        return fact("Replaces", Phrase(f"order {order_id}, which no longer rests", "warn"))
    trade = old.instrument.trade(old.action, old.count, old.side, old.limit_price)
    return fact(
        "Replaces", *trade, Phrase(f" · {quantity(old.filled_count)} filled · canceled first", "muted")
    )


def fill_now(order: Candidate) -> Fact:
    if order.book is None:
        return fact("Right now", Phrase("? There is no book to walk", "warn"))
    if order.market.is_rfq:
        return fact(
            "Right now", Phrase("RFQ", "text.strong"), ": no book. It fills at a dealer's quote, or expires"
        )
    now = valuation.execution(order.market, order.terms, order.book)
    filled = (
        Phrase(quantity(now.filled_count), "text.strong"),
        f" would fill at {'about ' * order.market.has_partial_book}{usd_price(now.average_price)}",
    )
    rest = (("rest", now.resting_count), ("be canceled", now.canceled_count))
    others = [f", {quantity(count)} would {verb}" for verb, count in rest if count]
    return fact("Right now", *(filled if now.filled_count else ["none would fill"]), *others)


def price(order: Candidate, when_asked: Decimal | None, mark: Decimal | None, *, is_draft: bool) -> Fact:
    age = [Phrase("no quote", "muted")]
    if order.book and order.market.is_shut(order.book.as_of_ns):
        age = [Phrase("as it last traded", "warn")]
    elif order.book and mark is not None:
        age = [Phrase("quote ", "muted", since_ns=order.book.as_of_ns), Phrase(" old", "muted")]
    now = Phrase(usd_price(mark), "text.strong")
    is_same = mark is not None and mark == when_asked
    before = [] if is_draft else sentence(f"{usd_price(when_asked)} when asked", ARROW)
    return fact("Price", *before, now, " now", DOT, *age, is_minor=is_same)


def position(order: Candidate, named: InstrumentView, value: LegValue, now_ns: int, *, nets: bool) -> Fact:
    """The account's. Where the venue `nets`, a buy first closes the other side."""
    terms, held = order.terms, order.exposure.position(order.terms.side)
    after = None if held is None else held + (order.received_count if terms.action == "buy" else -terms.count)
    before = quantity(held) if named.kind == "event" else named.holding(terms.side, held)
    side = terms.side
    other: Side = "no" if side == "yes" else "yes"
    if nets and terms.action == "buy" and (against := order.exposure.position(other)):
        before, after = named.holding(other, against), abs(terms.count - against)
        side = terms.side if terms.count > against else other
    words = sentence(before, ARROW, Phrase(named.holding(side, after), "text.strong"))
    if terms.action == "sell" and not order.market.payoff.is_margined and (after or 0) < 0:
        words = sentence(
            named.holding(side, held), Phrase(f", too few to sell {quantity(terms.count)}", "bad")
        )
    words += [DOT, Phrase("an exit", "good")] * value.is_exit + [
        DOT,
        Phrase(f"notional {usd(value.notional_usd)}", "muted"),
    ]
    if (order.market.closes_at_ns or 0) > now_ns:
        words += [DOT, Phrase("market closes in ", "muted", until_ns=order.market.closes_at_ns)]
    return fact("Position", *words)


def approvals(needed: int, so_far: list[str]) -> Sentence:
    text = f"Needs {needed} operators. Approved so far by {', '.join(so_far) or 'nobody'}."
    return [Phrase(text, "accent")] if needed > 1 else []


def if_down(protection: str) -> Fact:
    return fact("If down", Phrase("Resting orders: ", "muted"), protection)
