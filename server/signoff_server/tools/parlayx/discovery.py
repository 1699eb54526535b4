"""Finding markets. An account with no catalogue of sports lists its own markets, each as an event."""

from typing import Literal, Self

from pydantic import Field, model_validator

from signoff_server.core import sports as catalogue
from signoff_server.core.market import Names
from signoff_server.core.records import MarketQuery
from signoff_server.desk.marketdata.instruments import Listing
from signoff_server.desk.marketdata.markets import Ability, MarketData
from signoff_server.tools.parlayx.exchanges import (
    EXCHANGES,
    KALSHI,
    POLYMARKET,
    PROPHETX,
    find_market,
    find_token,
    token_of,
)
from signoff_server.tools.parlayx.shapes import Name, PageToken, Sent
from signoff_server.tools.registry import Call, tool
from signoff_server.tools.results import CamelResult, IfAny, Time
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import Side
from signoff_shared.text import clip

_OTHER_MARKETS = "spt_other_markets"
_COMPETITION, _EVENT = "cmp_account_", "evt_market_"
_EVENTS_PER_PAGE = 50
_SIDES: tuple[Side, Side] = ("yes", "no")


def _with_catalogue(call: Call) -> MarketData | None:
    turned = (each.turn(call).markets for each in EXCHANGES if each.serves(call))
    return next((markets for markets in turned if markets.offers(Ability.SPORTS)), None)


def _direct(call: Call) -> dict[str, Call]:
    turned = [each.turn(call) for each in (KALSHI, POLYMARKET) if each.serves(call)]
    return {each.account: each for each in turned if not each.markets.offers(Ability.SPORTS)}


def _not_found(what: str, hint: str) -> Refusal:
    return Refusal(Code.NOT_FOUND, f"There is no such {what}.", hint=f"Use an id from {hint}.")


class Sport(CamelResult):
    id: str
    name: str


class Sports(CamelResult):
    sports: list[Sport]


@tool("List sports", "keyless")
async def list_sports(call: Call, args: Sent) -> Sports:
    """The first step to a market: sports, competitions, events, then an event's markets. The markets of a
    paper or direct account are under spt_other_markets."""
    account = _with_catalogue(call)
    found = await account.sports(lambda venue: venue.sports()) if account else []
    found += [catalogue.Sport(_OTHER_MARKETS, "Other markets")] if _direct(call) else []
    return Sports(sports=[Sport(id=each.ref, name=each.name) for each in found])


class WhichSport(Sent):
    sport: Name | None = None


class Competition(Sport):
    sport: str


class Competitions(CamelResult):
    competitions: list[Competition]


@tool("List competitions", "keyless")
async def list_competitions(call: Call, args: WhichSport) -> Competitions:
    """Every competition, or those of one sport."""
    account = _with_catalogue(call) if args.sport != _OTHER_MARKETS else None
    found = await account.sports(lambda venue: venue.competitions(args.sport)) if account else []
    for name, each in _direct(call).items() if args.sport in (None, _OTHER_MARKETS) else ():
        title = f"Markets of account {name}{' (simulated)' * each.about.simulated}"
        found.append(catalogue.Competition(_COMPETITION + name, title, _OTHER_MARKETS))
    return Competitions(competitions=[Competition(id=c.ref, name=c.name, sport=c.sport_ref) for c in found])


class WhichCompetition(Sent):
    competition_id: Name
    query: str | None = Field(None, max_length=200, description="words in the name")
    page_token: PageToken = None


class Event(Sport):
    competition_id: str
    start_time: Time | None = Field(description="null under spt_other_markets")
    status: Literal["SCHEDULED", "LIVE"]


class Events(CamelResult):
    events: list[Event]
    next_page_token: str | None


@tool("List events", "keyless")
async def list_events(call: Call, args: WhichCompetition) -> Events:
    """A competition's scheduled and live events."""
    competition = args.competition_id
    name = competition.removeprefix(_COMPETITION)
    if name != competition and (direct := _direct(call).get(name)):
        query = MarketQuery(args.query, "event", limit=_EVENTS_PER_PAGE, cursor=args.page_token)
        page = await direct.markets.list_markets(query)
        events = [
            Event(id=f"{_EVENT}{name}_{each.instrument_id}", name=clip(each.market.title, 200),
                  competition_id=competition, start_time=None, status="LIVE")
            for each in page.items
        ]  # fmt: skip
        return Events(events=events, next_page_token=page.next_cursor)
    if (account := _with_catalogue(call)) is None:
        raise _not_found("competition", "list_competitions")
    words = (args.query or "").casefold().split()
    events = [
        Event(id=each.ref, name=each.name, competition_id=each.competition_ref,
              start_time=each.starts_at_ns, status="LIVE" if each.is_live else "SCHEDULED")
        for each in await account.sports(lambda venue: venue.fixtures(competition))
        if all(word in each.name.casefold() for word in words)
    ]  # fmt: skip
    return Events(events=events, next_page_token=None)


class Offer(CamelResult):
    venue: Literal["POLYMARKET", "KALSHI", "PROPHETX"]
    token_id: IfAny[str] = None
    strike_id: IfAny[str] = None
    ticker: IfAny[str] = None
    side: IfAny[Literal["YES", "NO"]] = None
    book_side: IfAny[Literal["BID", "ASK"]] = Field(None, description="the side that buys this outcome")
    executable: bool

    @classmethod
    def of(cls, offer: catalogue.Offer) -> Self:
        where = {"token_id" if offer.exchange == POLYMARKET.name else "strike_id": offer.ref}
        if offer.side:
            book_side = "BID" if offer.side == "yes" else "ASK"
            where = {"ticker": offer.ref, "side": offer.side.upper(), "book_side": book_side}
        return cls.model_validate({"venue": offer.exchange.upper(), "executable": offer.is_tradable, **where})


class Outcome(CamelResult):
    name: str
    listings: list[Offer]


class EventMarket(CamelResult):
    id: str
    title: str
    line: IfAny[str]
    outcomes: list[Outcome]


class Markets(CamelResult):
    markets: list[EventMarket]

    @classmethod
    def of(cls, questions: list[catalogue.Question]) -> Self:
        rows = [
            EventMarket(
                id=question.ref,
                title=clip(question.title, 300),
                line=question.line,
                outcomes=[
                    Outcome(name=each.name, listings=[Offer.of(offer) for offer in each.offers])
                    for each in question.outcomes
                ],
            )
            for question in questions
        ]
        return cls(markets=rows)


def _question(call: Call, listing: Listing) -> catalogue.Question:
    market = listing.market
    names = Names(listing.instrument_id, market.kind, market.ref, market.aliases, market.contract_size)
    exchanges, is_open = call.desk.account(call.account).exchanges, market.state == "trading"

    def offers(side: Side) -> tuple[catalogue.Offer, ...]:
        kalshi = catalogue.Offer(KALSHI.name, market.ref, side, is_open)
        polymarket = catalogue.Offer(POLYMARKET.name, token_of(names, side), None, is_open)
        return tuple(offer for offer in (polymarket, kalshi) if offer.exchange in exchanges)

    outcomes = tuple(
        catalogue.Outcome(name, offers(side)) for name, side in zip(market.outcomes, _SIDES, strict=True)
    )
    return catalogue.Question(f"mkt_{listing.instrument_id}", market.title, None, outcomes)


class WhichEvent(Sent):
    event_id: Name


@tool("List an event's markets", "keyless")
async def list_event_markets(call: Call, args: WhichEvent) -> Markets:
    """An event's markets, and for each outcome the id to trade it by on each venue."""
    name, _, number = args.event_id.removeprefix(_EVENT).rpartition("_")
    if args.event_id.startswith(_EVENT) and (direct := _direct(call).get(name)) and number.isdecimal():
        listing = await direct.markets.get_market(int(number))
        return Markets.of([_question(direct, listing)] if listing.market.kind == "event" else [])
    if (account := _with_catalogue(call)) is None:
        raise _not_found("event", "list_events")
    return Markets.of(await account.sports(lambda venue: venue.questions(args.event_id)))


class Identifier(Sent):
    token_id: Name | None = Field(None, description="Polymarket")
    condition_id: Name | None = Field(None, description="Polymarket")
    slug: Name | None = Field(None, description="Polymarket")
    ticker: Name | None = Field(None, description="Kalshi")
    strike_id: Name | None = Field(None, description="ProphetX; it needs eventId")
    event_id: Name | None = Field(None, description="only with strikeId")

    @model_validator(mode="after")
    def _is_exactly_one(self) -> Self:
        if len(self.model_dump(exclude_none=True, exclude={"event_id"})) != 1:
            raise ValueError("Give exactly one of tokenId, conditionId, slug, ticker and strikeId")
        if (self.strike_id is None) != (self.event_id is None):
            raise ValueError("strikeId and eventId go together")
        return self


@tool("Look up a market", "keyless")
async def lookup_market(call: Call, args: Identifier) -> Markets:
    """The market behind exactly one venue identifier."""
    identifiers = args.model_dump(exclude_none=True)
    exchange = KALSHI if args.ticker is not None else PROPHETX if args.event_id else POLYMARKET
    account = _with_catalogue(call)
    if account and not (exchange.serves(call) and exchange.turn(call).account in _direct(call)):
        return Markets.of(await account.sports(lambda venue: venue.look_up(identifiers)))
    call, [(kind, value), *_] = exchange.turn(call), identifiers.items()
    if kind == "token_id":
        market, _ = await find_token(call, value)
    else:
        market = await find_market(call, value, {"condition_id": "condition", "slug": "slug"}.get(kind))
    return Markets.of([_question(call, await call.markets.get_market(market.instrument_id))])


READS = (list_sports, list_competitions, list_events, list_event_markets, lookup_market)
