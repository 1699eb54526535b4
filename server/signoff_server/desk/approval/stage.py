"""Preview an order and give the confirm token that placing it needs. Nothing is stored or sent."""

from dataclasses import dataclass
from decimal import Decimal

from signoff_server.core.assessment import Assessment
from signoff_server.core.intent import Intent
from signoff_server.core.limits import admission_breach
from signoff_server.core.market import Book, Market
from signoff_server.core.rules import Route, route
from signoff_server.core.valuation import Execution, MarginPreview, Stakes, execution, margin_preview, stakes
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Caller
from signoff_server.desk.marketdata.markets import venue_with
from signoff_server.desk.risk.limit_usage import risk_state
from signoff_server.desk.risk.pretrade import PretradeCheck, read_markets_for
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import HasAdmission, HasMargin
from signoff_shared.api.views import OrderWarning
from signoff_shared.errors import Refusal, or_none
from signoff_shared.orders import Terms


@dataclass(frozen=True)
class Preview:
    market: Market
    terms: Terms  # a market order's bound is fixed anew when it is placed
    book: Book | None  # None: there is no quote, and so no `execution`
    execution: Execution | None
    mark: Decimal | None  # of the order's side
    stakes: Stakes
    margin: MarginPreview | None  # None on an event, or when the venue did not answer
    notional_usd: Decimal
    is_exit: bool
    warnings: list[OrderWarning]
    route: Route  # unless `would_reject`
    would_reject: Refusal | None
    confirm_token: str
    confirm_expires_at_ns: int


async def stage(desk: Desk, caller: Caller, intent: Intent) -> Preview:
    agent, account = caller.trader, desk.account(caller.account)
    [snapshot] = (await read_markets_for(desk, account, [intent])).values()
    market, book = snapshot.market, snapshot.book
    terms = snapshot.terms_for(intent, desk.clock())

    def judge(tx: Tx) -> tuple[Assessment, list[OrderWarning], Route, Refusal | None]:
        risk, pretrade = risk_state(desk, tx, agent, account.name), PretradeCheck(tx)
        candidates = [pretrade.candidate(terms, snapshot)]
        assessment = pretrade.assess(desk, risk, candidates, may_park=True)
        warnings = pretrade.warnings(agent, candidates, assessment.unchecked)
        routing = route(risk, assessment, warnings)
        breach = next(iter(assessment.breaches), None) or admission_breach(risk, will_wait=not routing.rule)
        return assessment, warnings, routing, breach

    assessment, warnings, routing, breach = await desk.store.read_inline(judge)
    would_reject = breach or await venue_objection(account, market, terms)
    margin = await preview_margin(account, market, terms, book)
    mark = snapshot.mark(terms.side)
    token = f"ct_{desk.new_secret()}"
    return Preview(
        market=market,
        terms=terms,
        book=book,
        execution=execution(market, terms, book) if book else None,
        mark=mark,
        stakes=stakes(market, terms, mark),
        margin=margin,
        notional_usd=assessment.notional_usd,
        is_exit=assessment.is_exit,
        warnings=warnings,
        route=routing,
        would_reject=would_reject,
        confirm_token=token,
        confirm_expires_at_ns=desk.tokens.issue(agent, token, intent, desk.clock()),
    )


async def preview_margin(
    account: Account, market: Market, terms: Terms, book: Book | None
) -> MarginPreview | None:
    if market.margin is None or book is None or not account.offers(HasMargin):
        return None
    reading = await or_none(account.shared("margin", venue_with(account, HasMargin).margin))
    return margin_preview(market, terms, book, reading.value) if reading else None


async def venue_objection(account: Account, market: Market, terms: Terms) -> Refusal | None:
    if not account.offers(HasAdmission):
        return None
    try:
        refused = await account.ask(venue_with(account, HasAdmission).would_refuse(market, terms))
    except Refusal as outage:
        return outage
    return Refusal(refused.code, refused.reason) if refused else None
