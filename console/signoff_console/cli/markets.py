"""`signoff markets`, and the market that somebody typed."""

import asyncio
from typing import Annotated

import typer

from signoff_console import markets as wording
from signoff_console.cli.arguments import AsJson
from signoff_console.cli.connection import OperatorConnection, as_operator
from signoff_console.cli.output import QUIET, WARNING, print_json, say, table
from signoff_console.client import OperatorClient
from signoff_shared.api.markets import MOST_AT_ONCE, MarketPage, MarketView, QuoteView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.parsing import as_id
from signoff_shared.text import clip

Words = Annotated[
    list[str] | None,
    typer.Argument(metavar="[WORDS]", help="Words of the title, a symbol, a pattern, an id or a link."),
]
_Found = tuple[MarketPage, dict[int, QuoteView]]


def markets(
    words: Words = None,
    account: Annotated[
        str | None, typer.Option(metavar="A", help="Only this account.", show_default="every account")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find open markets, with their ids and prices."""
    with as_operator() as connection:
        list_markets(connection, account, words, as_json=as_json)


def list_markets(
    connection: OperatorConnection, account: str | None, words: list[str] | None, *, as_json: bool
) -> None:
    overview = connection.wait(connection.api.overview(most=0))
    names = [account] if account else [each.name for each in overview.accounts]
    found = connection.wait(_search_all(connection.api, names, " ".join(words or [])))
    rows = [
        (each, quotes.get(each.instrument_id)) for page, quotes in found.values() for each in page.markets
    ]
    problems = {name: page.problem for name, (page, _) in found.items() if page.problem}
    unfinished = [name for name, (page, _) in found.items() if page.next_cursor]
    if not rows and len(problems) == len(names):
        cause = " ".join(f"Account {name}: {problem}" for name, problem in problems.items())
        raise Refusal(Code.VENUE_UNAVAILABLE, cause, hint="`signoff status` shows each account's state.")
    if as_json:
        listed = [_fields(*row) for row in rows]
        print_json({"markets": listed, "has_more": bool(unfinished), "problems": problems})
    elif rows:
        _show(rows, overview.now_ns, with_account=len(names) > 1)
    else:
        say("No market matches so far." if unfinished or problems else "No market matches.")
    for name, problem in problems.items():
        say(f"Account {name}: {problem} Only markets seen before were searched.", WARNING, aside=True)
    if unfinished and not as_json:
        say(f"There may be more on {', '.join(unfinished)}. Add words, or give a symbol or a link.", QUIET)


def instrument_id(connection: OperatorConnection, account: str | None, typed: str) -> int:
    """By its id, its symbol in any case, or a link. With no account, on the first."""
    if number := as_id(typed):
        return number
    account = account or connection.wait(connection.api.overview(most=0)).accounts[0].name
    return connection.wait(connection.api.resolve_market(typed, account)).instrument_id


async def _search_all(api: OperatorClient, accounts: list[str], words: str) -> dict[str, _Found]:
    async def search(account: str) -> _Found:
        *_, page = [each async for each in wording.search(api, account, words)]
        ids = [each.instrument_id for each in page.markets][:MOST_AT_ONCE]
        return page, await api.quotes(ids) if ids and not page.problem else {}

    return dict(zip(accounts, await asyncio.gather(*map(search, accounts)), strict=True))


def _fields(market: MarketView, quote: QuoteView | None) -> dict[str, object]:
    quoted = quote.model_dump(mode="json") if quote else dict.fromkeys(QuoteView.model_fields)
    return market.model_dump(mode="json") | quoted


def _show(rows: list[tuple[MarketView, QuoteView | None]], now_ns: int, *, with_account: bool) -> None:
    """A symbol is whole, so that it can be copied. The title gets a line of its own."""
    table(
        [">id", *["account"] * with_account, "symbol", "kind", ">bid", ">ask", ">mark", "closes"],
        (
            [
                str(market.instrument_id),
                *[market.account] * with_account,
                clip(market.symbol, 300),
                market.kind,
                *wording.prices(quote),
                wording.ending(market, now_ns, is_brief=True),
            ]
            for market, quote in rows
        ),
        notes=[clip(market.title, 300) for market, _ in rows],
    )
    for hours in sorted(
        {
            wording.ending(each, now_ns)
            for each, _ in rows
            if each.hours_ns is not None and each.state == "trading"
        }
    ):
        say(f"Trading hours: {hours}.", QUIET)
    simulated = sorted({market.account for market, _ in rows if market.simulated})
    where = f"on {', '.join(simulated)} " * with_account
    note = f"Prices {where}are simulated. " * bool(simulated)
    note += "An event's price is that of YES." * any(market.kind == "event" for market, _ in rows)
    if note:
        say(note, QUIET)
