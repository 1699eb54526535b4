"""Find markets. There are tens of thousands, so each call asks only for its own, and keeps them a while."""

import asyncio
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass

import httpx

from signoff_server.core.records import MarketQuery, Page
from signoff_server.venues.polymarket.hosts import NOT_THERE, Hosts, Params
from signoff_server.venues.polymarket.links import SLUG, slugs_in
from signoff_server.venues.polymarket.listing import Listing
from signoff_server.venues.polymarket.outcomes import Outcomes
from signoff_server.venues.polymarket.rows import (
    NO_FEE,
    ClobMarket,
    FeeCurve,
    GammaEvent,
    GammaPage,
    NamedToken,
    SearchPage,
    TokenHome,
    whole_condition,
)
from signoff_server.venues.protocol import bad_cursor
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import Side

log = logging.getLogger(__name__)

KEPT_NS = 15 * SECOND_NS
_MOST_KEPT = 5000
_MOST_PER_PAGE, _CONDITIONS_PER_CALL, _EVENTS_PER_SEARCH, _MOST_EMPTY_SEARCHES = 100, 40, 10, 3
_CONDITION = re.compile(r"0x([0-9a-f]{62}|[0-9a-f]{64})")


@dataclass(frozen=True)
class _Kept:
    listing: Listing | None  # None: Gamma does not have it
    at_ns: int


class Catalogue:
    def __init__(self, hosts: Hosts, clock: Clock) -> None:
        self._hosts, self._clock = hosts, clock
        self.outcomes = Outcomes(hosts)
        self._kept: dict[str, _Kept] = {}

    async def page(self, query: MarketQuery) -> Page[Listing]:
        if query.kind not in (None, "event"):
            return Page([])
        text = (query.text or "").strip().lower()
        if slugs := slugs_in(text):
            page = await self._linked(*slugs, query)
        else:
            page = await (self._search(text, query) if text else self._browse(query))
        return Page(await asyncio.gather(*map(self.with_fees, page.items)), page.next_cursor)

    async def get(self, ref: str) -> Listing:
        """Its tokens never change. The rest may be as old as the last `current`."""
        if listing := (await self.known([ref])).get(ref):
            return listing
        raise _no_such_market()

    async def known(self, refs: Iterable[str]) -> dict[str, Listing]:
        """Those that Gamma lists."""
        wanted = [ref for ref in dict.fromkeys(refs) if _CONDITION.fullmatch(ref)]
        await self._fetch([ref for ref in wanted if not self._listing(ref) and self._is_stale(ref)])
        return {ref: listing for ref in wanted if (listing := self._listing(ref))}

    async def recent(self, refs: Iterable[str]) -> dict[str, Listing]:
        """As `known`, with a recent state."""
        wanted = [ref for ref in dict.fromkeys(refs) if _CONDITION.fullmatch(ref)]
        await self._fetch([ref for ref in wanted if self._is_stale(ref)])
        return await self.known(wanted)

    async def sides(self, named: Iterable[NamedToken]) -> dict[str, Side]:
        """By token, whether or not Gamma has its market. One that is neither of its market's is left out."""
        tokens, outcomes = list(named), self.outcomes
        await self.known(each.market_ref for each in tokens if not outcomes.tokens_of(each.market_ref))
        await outcomes.name_unlisted(tokens)
        return {
            each.token: side for each in tokens if (side := outcomes.side_of(each.market_ref, each.token))
        }

    async def fee_curves(self, refs: set[str]) -> dict[str, FeeCurve]:
        listings, curves = await self.known(refs), {}
        for ref in refs:
            said = await (self.with_fees(listings[ref]) if ref in listings else self.rules(ref))
            curves[ref] = (said and said.fee_curve) or NO_FEE
        return curves

    async def current(self, ref: str) -> Listing:
        """With a recent state, and the tick, minimum and fee that the CLOB has now."""
        ref = whole_condition(ref.strip())
        await self.recent([ref])
        listing = await self.get(ref)
        return listing if listing.row.closed else await self._under_rules(listing)

    async def with_fees(self, listing: Listing) -> Listing:
        return listing if listing.fee_curve else await self._under_rules(listing)

    async def rules(self, ref: str) -> ClobMarket | None:
        answer = await self._hosts.clob.read(f"/clob-markets/{ref}")
        return None if answer.status_code in NOT_THERE else self._hosts.clob.parse(ClobMarket, answer)

    async def by_alias(self, alias: str, value: str) -> Listing:
        value = value.strip().lower()
        if alias == "condition":
            return await self.current(value)
        if alias == "slug" and (listing := await self._by_slug(value)):
            return await self.current(listing.ref)
        if alias in ("token", "yes_token", "no_token") and re.fullmatch(r"[0-9]{1,78}", value):
            answer = await self._hosts.clob.read(f"/markets-by-token/{value}")
            if answer.status_code not in NOT_THERE:
                listing = await self.current(self._hosts.clob.parse(TokenHome, answer).condition_id)
                if alias in ("token", f"{listing.side_of(value)}_token"):
                    return listing
        raise _no_such_market()

    async def _browse(self, query: MarketQuery) -> Page[Listing]:
        """The most traded first. Gamma lists open and closed markets apart, and a cursor says which."""
        shelf, colon, after = (query.cursor or "open:").partition(":")
        if shelf not in ("open", "closed") or not colon:
            raise bad_cursor()
        params = {
            "limit": min(query.limit, _MOST_PER_PAGE),
            "order": "volume24hr",
            "ascending": False,
            "after_cursor": after or None,
        }
        listings, after = await self._list(params, is_closed=shelf == "closed")
        then = "closed:" if shelf == "open" and not query.trading_only else None
        return Page([each for each in listings if _suits(each, query)], f"{shelf}:{after}" if after else then)

    async def _linked(self, slug: str, event_slug: str | None, query: MarketQuery) -> Page[Listing]:
        """A game's event has the slug of its main market, so a lone slug is first taken for an event's."""
        if not re.fullmatch(r"[0-9]{1,6}", query.cursor or "0"):
            raise bad_cursor()
        found = [] if event_slug else await self._in_event(slug)
        if not found and (listing := await self._by_slug(slug)):
            found = [listing]
        if not found and event_slug:  # a market's slug can change
            found = await self._in_event(event_slug)
        found, end = [each for each in found if _suits(each, query)], int(query.cursor or 0) + query.limit
        return Page(found[end - query.limit : end], str(end) if found[end:] else None)

    async def _in_event(self, slug: str) -> list[Listing]:
        answer = await self._hosts.gamma.read(f"/events/slug/{slug}")
        if answer.status_code in (*NOT_THERE, httpx.codes.UNPROCESSABLE_ENTITY):
            return []
        return self._listings_in(self._hosts.gamma.parse(GammaEvent, answer).markets)

    async def _search(self, text: str, query: MarketQuery) -> Page[Listing]:
        """Gamma finds events, by likeness. A cursor is its page, and how many of the markets were shown."""
        place = re.fullmatch(r"([1-9][0-9]{0,5})\+([0-9]{1,6})", query.cursor or "1+0")
        if not place:
            raise bad_cursor()
        if not query.cursor and (named := await self._named(text)):
            return Page([named] if _suits(named, query) else [])
        first, shown = int(place[1]), int(place[2])
        for number in range(first, first + _MOST_EMPTY_SEARCHES):
            found, has_more = await self._search_page(text, query, number)
            if len(found) > shown + query.limit:
                return Page(found[shown : shown + query.limit], f"{number}+{shown + query.limit}")
            if found[shown:] or not has_more:
                break
            found, shown = [], 0
        return Page(found[shown:], f"{number + 1}+0" if has_more else None)

    async def _search_page(self, text: str, query: MarketQuery, number: int) -> tuple[list[Listing], bool]:
        params = {
            "q": text,
            "page": number,
            "limit_per_type": _EVENTS_PER_SEARCH,
            "events_status": "active" if query.trading_only else None,
            "keep_closed_markets": int(not query.trading_only),
        }
        page = await self._hosts.gamma.get(SearchPage, "/public-search", params)
        found = {}
        for event in page.events:
            for listing in self._listings_in(event.markets):
                words = f"{event.title} {listing.row.slug} {listing.market().title}".lower()
                if _suits(listing, query) and all(word in words for word in text.split()):
                    found[listing.ref] = listing
        return list(found.values()), bool(page.pagination and page.pagination.has_more)

    async def _named(self, text: str) -> Listing | None:
        if _CONDITION.fullmatch(text):
            return (await self.known([whole_condition(text)])).get(whole_condition(text))
        return await self._by_slug(text) if "-" in text else None

    async def _by_slug(self, slug: str) -> Listing | None:
        for is_closed in (False, True) if SLUG.fullmatch(slug) else ():
            listings, _ = await self._list({"slug": slug}, is_closed=is_closed)
            if listing := next((each for each in listings if each.row.slug.lower() == slug), None):
                return listing
        return None

    async def _fetch(self, refs: list[str]) -> None:
        for start in range(0, len(refs), _CONDITIONS_PER_CALL):
            missing = refs[start : start + _CONDITIONS_PER_CALL]
            for is_closed in (False, True):
                if missing:
                    params = {"condition_ids": missing, "limit": _MOST_PER_PAGE}
                    listings, _ = await self._list(params, is_closed=is_closed)
                    found = {listing.ref for listing in listings}
                    missing = [ref for ref in missing if ref not in found]
            for ref in missing:
                if ref not in self._kept:
                    log.warning("Polymarket does not list market %s, so it cannot be traded", ref)
                if not self._listing(ref):  # else it is between the two lists, having just closed
                    self._keep(ref, None)

    async def _list(self, params: Params, *, is_closed: bool) -> tuple[list[Listing], str]:
        # Unless it is asked for both versions, Gamma leaves out every market of protocol v2.
        query = {**params, "closed": is_closed, "version": ["v1", "v2"]}
        answer = await self._hosts.gamma.read("/markets/keyset", query, urgent="condition_ids" in params)
        if answer.status_code == httpx.codes.UNPROCESSABLE_ENTITY and params.get("after_cursor"):
            raise bad_cursor()
        page = self._hosts.gamma.parse(GammaPage, answer)
        listings = self._listings_in(page.markets)
        for listing in listings:
            self._keep(listing.ref, listing)
        return listings, page.next_cursor or ""

    def _listings_in(self, raws: Iterable[object]) -> list[Listing]:
        return list(filter(None, map(self.outcomes.faced, filter(None, map(Listing.of, raws)))))

    async def _under_rules(self, listing: Listing) -> Listing:
        rules = await self.rules(listing.ref)
        if rules and (kept := self._kept.get(listing.ref)) and kept.listing:
            self._kept[listing.ref] = _Kept(kept.listing.under(rules), kept.at_ns)
        return listing.under(rules) if rules else listing

    def _listing(self, ref: str) -> Listing | None:
        return kept.listing if (kept := self._kept.get(ref)) else None

    def _is_stale(self, ref: str) -> bool:
        kept = self._kept.get(ref)
        if kept and kept.listing and kept.listing.state == "settled":
            return False
        return not kept or not 0 <= self._clock() - kept.at_ns < KEPT_NS

    def _keep(self, ref: str, listing: Listing | None) -> None:
        self._kept.pop(ref, None)
        self._kept[ref] = _Kept(listing, self._clock())
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]


def _suits(listing: Listing, query: MarketQuery) -> bool:
    return listing.state == "trading" or not query.trading_only


def _no_such_market() -> Refusal:
    return Refusal(Code.NOT_FOUND, "Polymarket has no such market.", hint="Search the markets by title.")
