"""Reads of a venue that has a catalogue of sports, or a fixed ladder of prices."""

from signoff_server.core.records import Ladder
from signoff_server.core.sports import Competition, Fixture, Question, Sport
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.marketdata.markets import venue_with
from signoff_server.venues.protocol import HasLadder, HasSports


async def list_sports(desk: Desk, account_name: str) -> list[Sport]:
    account = desk.account(account_name)
    return await account.ask(venue_with(account, HasSports).sports())


async def list_competitions(desk: Desk, account_name: str, sport_ref: str | None) -> list[Competition]:
    account = desk.account(account_name)
    return await account.ask(venue_with(account, HasSports).competitions(sport_ref))


async def list_fixtures(desk: Desk, account_name: str, competition_ref: str) -> list[Fixture]:
    account = desk.account(account_name)
    return await account.ask(venue_with(account, HasSports).fixtures(competition_ref))


async def list_questions(desk: Desk, account_name: str, fixture_ref: str) -> list[Question]:
    account = desk.account(account_name)
    return await account.ask(venue_with(account, HasSports).questions(fixture_ref))


async def look_up(desk: Desk, account_name: str, identifiers: dict[str, str]) -> list[Question]:
    account = desk.account(account_name)
    return await account.ask(venue_with(account, HasSports).look_up(identifiers))


async def get_ladder(desk: Desk, account_name: str) -> Ladder:
    account = desk.account(account_name)
    return await account.ask(venue_with(account, HasLadder).ladder())
