"""The rows of the Markets page and their prices. Each account is read apart, so none delays another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

from textual.widget import Widget
from textual.worker import Worker, WorkType

from signoff_console.markets import search
from signoff_console.tui.context import Context
from signoff_console.tui.widgets.loader import Loader
from signoff_shared.api.markets import MOST_AT_ONCE, MarketPage, MarketView, QuoteView
from signoff_shared.clock import MINUTE_NS, SECOND_NS
from signoff_shared.errors import Refusal

Ids = tuple[int, ...]

_RETRY_NS, _SEARCH_LIFE_NS = 15 * SECOND_NS, 5 * MINUTE_NS


@dataclass(frozen=True)
class _Search:
    words: str
    began_ns: int
    worker: Worker[None]


class MarketList:
    def __init__(self, owner: Widget, context: Context) -> None:
        self.pages: dict[str, MarketPage] = {}  # what the search has found, by account
        self.described: dict[int, MarketView] = {}
        self.quotes: dict[int, QuoteView] = {}
        self._owner, self._context = owner, context
        self._searches: dict[str, _Search] = {}  # by account
        self._quoting: dict[str, Loader[Ids, None]] = {}
        self._describing = Loader(owner, self._describe, context.redraw, every_s=30)

    @property
    def searching(self) -> list[str]:
        return [account for account, each in self._searches.items() if not each.worker.is_finished]

    def search(self, accounts: Sequence[str], words: str) -> None:
        """Once for the same words. One that failed is run again after a while."""
        now_ns = self._context.clock()
        for account, earlier in list(self._searches.items()):
            has_failed = (page := self.pages.get(account)) and page.problem
            if account not in accounts or earlier.words != words:
                self._searches.pop(account).worker.cancel()
                self.pages.pop(account, None)
            elif has_failed and earlier.worker.is_finished and now_ns - earlier.began_ns >= _RETRY_NS:
                del self._searches[account]  # its rows and its problem stay meanwhile
        for account in accounts:
            if account not in self._searches:
                work = cast(WorkType[None], partial(self._search, account, words))
                self._searches[account] = _Search(words, now_ns, self._owner.run_worker(work))

    def search_again(self, account: str) -> None:
        if account in self._searches and account not in self.searching:
            del self._searches[account]
            self.pages.pop(account, None)

    def forget_old_searches(self) -> None:
        for account, earlier in list(self._searches.items()):
            if self._context.clock() - earlier.began_ns >= _SEARCH_LIFE_NS:
                self.search_again(account)

    def describe(self, ids: Sequence[int]) -> None:
        self.described = {number: self.described[number] for number in ids if number in self.described}
        self._describing.want(tuple(ids[:MOST_AT_ONCE]) or None)

    def quote(self, markets: Sequence[MarketView]) -> None:
        """Only these have prices, so that none in the list is old."""
        wanted = {market.instrument_id for market in markets}
        self.quotes = {number: each for number, each in self.quotes.items() if number in wanted}
        for account in {*self._quoting, *(market.account for market in markets)}:
            if account not in self._quoting:
                self._quoting[account] = Loader(
                    self._owner, self._quote, self._context.redraw, every_s=3, settle_s=0.2
                )
            ids = sorted(market.instrument_id for market in markets if market.account == account)
            self._quoting[account].want(tuple(ids[:MOST_AT_ONCE]) or None)

    def rest(self) -> None:
        """What has been found stays. A search that is under way starts afresh on the next visit."""
        self._describing.want(None)
        self.quote([])
        for account in self.searching:
            self._searches.pop(account).worker.cancel()
            self.pages.pop(account, None)

    async def _search(self, account: str, words: str) -> None:
        try:
            async for page in search(self._context.client, account, words):
                self.pages[account] = page
                self._context.redraw()
        except Refusal as refusal:
            found = self.pages[account].markets if account in self.pages else []
            self.pages[account] = MarketPage(markets=found, problem=f"{refusal.cause} {refusal.hint}")
        self._owner.call_later(self._context.redraw)

    async def _describe(self, ids: Ids) -> None:
        self.described = {each.instrument_id: each for each in await self._context.client.described(ids)}

    async def _quote(self, ids: Ids) -> None:
        """A price that could not be read again is dropped."""
        read = await self._context.client.quotes(ids)
        self.quotes = {number: each for number, each in self.quotes.items() if number not in ids} | read
