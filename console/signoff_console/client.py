"""The operator API, typed. Every failure is a `Refusal`."""

import secrets
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any, Self, TypeVar

import httpx
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from httpx_sse import EventSource
from pydantic import BaseModel, TypeAdapter, ValidationError

from signoff_console.greeting import GreetingTransport
from signoff_shared.api.actions import AnyAction, Outcome, Recover, Statement, Step
from signoff_shared.api.drafts import Changes, Plan, PlanDraft, TicketDraft
from signoff_shared.api.markets import Chart, ChartSpan, MarketDetail, MarketPage, MarketView, QuoteView
from signoff_shared.api.phones import Offer, PairingCode, PairingLink, PhoneView
from signoff_shared.api.scores import MarketRow, Scoreboard, TradeRow
from signoff_shared.api.ticket import Ticket
from signoff_shared.api.views import (
    Health,
    JournalPage,
    OperatorView,
    Overview,
    Point,
    Pulse,
    ReportRow,
    Session,
    Story,
)
from signoff_shared.codes import Code
from signoff_shared.errors import Problem, Refusal
from signoff_shared.http import NEVER_LEFT, HttpClient, why_no_answer
from signoff_shared.journal import Entry, Head
from signoff_shared.signing import sign

T = TypeVar("T")

_TIMEOUT = httpx.Timeout(20, connect=3)
_STREAM_TIMEOUT = httpx.Timeout(3)  # the server pulses every second, so longer silence means it is gone


class OperatorClient:
    def __init__(self, url: str, token: str | None = None) -> None:
        self.url = url
        self._head: Head | None = None
        if token and httpx.URL(url).scheme == "http":
            self._http = HttpClient(url, timeout=_TIMEOUT, transport=GreetingTransport(url, token))
        else:  # with TLS, the server's certificate proves who it is
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            self._http = HttpClient(url, timeout=_TIMEOUT, headers=headers)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def health(self) -> Health:
        return await self._get(Health, "/healthz")

    async def session(self) -> Session:
        return await self._get(Session, "/api/v1/session")

    async def overview(self, most: int | None = None) -> Overview:
        """With `most`, it lists only so many waiting requests and resting orders."""
        overview = await self._get(Overview, "/api/v1/overview", most=most)
        self._head = overview.head
        return overview

    async def ticket(self, pending_id: int, count: Decimal | None = None, **prices: Decimal | None) -> Ticket:
        """With `count`, or the `prices` of `Changes`, the figures are those of approving it so."""
        changes = Changes(count=count, **prices).model_dump(mode="json")
        ticket = await self._get(Ticket, f"/api/v1/requests/{pending_id}/ticket", **changes)
        self._head = ticket.head
        return ticket

    async def draft(self, draft: TicketDraft) -> Ticket:
        """The ticket of an order or a close of one's own. `Decision.of` makes the action that sends it."""
        ticket = await self._look(Ticket, "/api/v1/tickets", draft)
        self._head = ticket.head
        return ticket

    async def plan(self, draft: PlanDraft) -> Plan:
        return await self._look(Plan, "/api/v1/plans", draft)

    async def story(self, pending_id: int) -> Story:
        return await self._get(Story, f"/api/v1/requests/{pending_id}")

    async def journal(
        self,
        *,
        before: int | None = None,
        after: int | None = None,
        search: str | None = None,
        kinds: Sequence[str] = (),
        oldest_first: bool = False,
        limit: int = 100,
    ) -> JournalPage:
        """Entries between two sequence numbers. `search` takes words, or "#12" for one request."""
        return await self._get(
            JournalPage,
            "/api/v1/journal",
            before=before,
            after=after,
            search=search,
            kind=list(kinds),
            oldest_first=oldest_first,
            limit=limit,
        )

    async def journal_counts(self, after: int) -> dict[str, int]:
        """How many entries of each kind follow a sequence number."""
        return await self._get(dict[str, int], "/api/v1/journal/counts", after=after)

    async def equity(self, account: str) -> list[Point]:
        return await self._get(list[Point], f"/api/v1/accounts/{account}/equity")

    async def markets(
        self, account: str | None = None, query: str | None = None, cursor: str | None = None
    ) -> MarketPage:
        """A page of one account's open markets: the first account's, unless it is named."""
        return await self._get(MarketPage, "/api/v1/markets", account=account, query=query, cursor=cursor)

    async def resolve_market(self, typed: str, account: str | None = None) -> MarketView:
        """By an id, a symbol or a link, on any account unless one is named."""
        return await self._get(MarketView, "/api/v1/markets/resolve", typed=typed, account=account)

    async def described(self, instrument_ids: Sequence[int]) -> list[MarketView]:
        return await self._get(list[MarketView], "/api/v1/markets/described", id=list(instrument_ids))

    async def quotes(self, instrument_ids: Sequence[int]) -> dict[int, QuoteView]:
        return await self._get(dict[int, QuoteView], "/api/v1/markets/quotes", id=list(instrument_ids))

    async def market(self, instrument_id: int) -> MarketDetail:
        return await self._get(MarketDetail, f"/api/v1/markets/{instrument_id}")

    async def chart(self, instrument_id: int, span: ChartSpan) -> Chart:
        return await self._get(Chart, f"/api/v1/markets/{instrument_id}/chart", span=span)

    async def operators(self) -> list[OperatorView]:
        return await self._get(list[OperatorView], "/api/v1/operators")

    async def phones(self) -> list[PhoneView]:
        return await self._get(list[PhoneView], "/api/v1/phones")

    async def pairing_link(self) -> PairingLink:
        return await self._look(PairingLink, "/api/v1/phones/link")

    async def offered_passkey(self, code: str) -> Offer:
        """Of the phone that used the link. `PairPhone` then signs for it."""
        return await self._look(Offer, "/api/v1/phones/offer", PairingCode(code=code))

    async def report(self, since_ns: int, until_ns: int) -> list[ReportRow]:
        return await self._get(list[ReportRow], "/api/v1/report", since_ns=since_ns, until_ns=until_ns)

    async def report_by_market(self, since_ns: int, until_ns: int) -> list[MarketRow]:
        return await self._get(
            list[MarketRow], "/api/v1/report/markets", since_ns=since_ns, until_ns=until_ns
        )

    async def report_by_trade(self, since_ns: int, until_ns: int) -> list[TradeRow]:
        return await self._get(list[TradeRow], "/api/v1/report/trades", since_ns=since_ns, until_ns=until_ns)

    async def scoreboard(self, since_ns: int = 0) -> Scoreboard:
        return await self._get(Scoreboard, "/api/v1/scoreboard", since_ns=since_ns)

    async def act(
        self,
        action: AnyAction,
        key: Ed25519PrivateKey | None = None,
        seen: Head | None = None,
        on_progress: Callable[[str], None] | None = None,
    ) -> Outcome:
        """Do something, once. Without `key`, an action that needs it is refused with `signature_required`.

        The signature carries `seen`, or else the journal's head as it was last read.
        """
        if key is None or action.needs_key == "never":
            return await self._follow(await self._post("/api/v1/actions?in_steps=true", action), on_progress)
        session = await self.session()
        statement = _statement(session, session.operator.name, seen or self._head or session.head, action)
        step = await self._post("/api/v1/signed-actions?in_steps=true", sign(statement, key))
        return await self._follow(step, on_progress)

    async def recover(self, operator: str, action: Recover, recovery_key: Ed25519PrivateKey) -> Outcome:
        statement = _statement(await self.health(), operator, None, action)
        return await self._post("/api/v1/recover", sign(statement, recovery_key))

    async def events(self, after: int) -> AsyncIterator[Entry | Pulse]:
        """Every journal entry after a sequence number, live. It ends only by raising."""
        with self._reaching(may_have_acted=False):
            async with self._http.stream(
                "GET", "/api/v1/events", params={"after": after}, timeout=_STREAM_TIMEOUT
            ) as response:
                if response.is_error:
                    await response.aread()
                    raise self._refusal(response)
                async for sent in EventSource(response).aiter_sse():
                    if sent.event == "entry":
                        yield Entry.model_validate_json(sent.data)
                    elif sent.event == "pulse":
                        yield Pulse.model_validate_json(sent.data)
        raise Refusal(Code.SERVER_UNREACHABLE, f"The server at {self.url} closed the connection.")

    async def _follow(self, step: Step, on_progress: Callable[[str], None] | None) -> Outcome:
        while step.goes_on_as:
            if on_progress:
                on_progress(step.message)
            try:
                step = await self._get(Step, f"/api/v1/actions/{step.goes_on_as}")
            except Refusal as refusal:
                return Outcome(message=step.message, unresolved=[f"How it ended is unknown. {refusal.cause}"])
        return step

    async def _get(self, shape: type[T], path: str, **query: Any) -> T:
        with self._reaching(may_have_acted=False):
            response = await self._http.get(path, params={k: v for k, v in query.items() if v is not None})
        return self._read(shape, response)

    async def _look(self, shape: type[T], path: str, body: BaseModel | None = None) -> T:
        with self._reaching(may_have_acted=False):
            response = await self._http.post(path, json=body.model_dump(mode="json") if body else None)
        return self._read(shape, response)

    async def _post(self, path: str, body: BaseModel) -> Step:
        with self._reaching(may_have_acted=True):
            response = await self._http.post(path, json=body.model_dump(mode="json"))
        try:
            return self._read(Step, response)
        except Refusal as refusal:
            # A gateway, say, may have passed the action on.
            if refusal.code is Code.SERVER_UNREACHABLE and not 300 <= response.status_code < 500:
                raise _reply_lost() from None
            raise

    @contextmanager
    def _reaching(self, *, may_have_acted: bool) -> Iterator[None]:
        try:
            yield
        except httpx.TransportError as error:
            if may_have_acted and not isinstance(error, NEVER_LEFT):
                raise _reply_lost() from error
            why = f" ({why_no_answer(self.url, error)})" if self._http.base_url.scheme == "https" else ""
            raise Refusal(
                Code.SERVER_UNREACHABLE, f"No Signoff server answers at {self.url}{why}."
            ) from error

    def _read(self, shape: type[T], response: httpx.Response) -> T:
        if response.is_error:
            raise self._refusal(response)
        try:
            return TypeAdapter(shape).validate_json(response.content)
        except ValidationError:
            raise self._stranger(response) from None

    def _refusal(self, response: httpx.Response) -> Refusal:
        try:
            return Refusal.from_problem(Problem.model_validate_json(response.content))
        except ValidationError:
            return self._stranger(response)

    def _stranger(self, response: httpx.Response) -> Refusal:
        return Refusal(
            Code.SERVER_UNREACHABLE,
            f"What answers at {self.url} (HTTP {response.status_code}) is not this version of Signoff.",
            hint="Check SIGNOFF_URL, and restart the server if you upgraded.",
        )


def _reply_lost() -> Refusal:
    return Refusal(Code.REPLY_LOST, hint="Check with `signoff status` before you repeat it.")


def _statement(server: Health, operator: str, head: Head | None, action: AnyAction) -> Statement:
    return Statement(
        server_id=server.server_id,
        operator=operator,
        nonce=secrets.token_hex(16),
        issued_at_ns=server.now_ns,
        head=head,
        action=action,
    )
