"""Forms that lead to a ticket. None sends anything, and a refusal leaves what was typed in place."""

from collections.abc import Awaitable, Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from rich.text import Text
from textual.app import App

from signoff_console.tui.context import Context, Subject
from signoff_console.tui.dialogs.approve import ApproveDialog
from signoff_console.tui.dialogs.decide import listing
from signoff_console.tui.dialogs.form import FormDialog, Question, paragraph
from signoff_console.tui.dialogs.own_order import CloseDialog, OrderDialog, PlanDialog
from signoff_console.tui.dialogs.signing import SigningDialog
from signoff_console.tui.draw.exits import draw_held, draw_quote
from signoff_console.tui.draw.lines import BLANK
from signoff_console.tui.keys import Offer
from signoff_console.tui.widgets.fields import Choice, TextField
from signoff_console.tui.widgets.loader import Loader
from signoff_shared.api.drafts import (
    Changes,
    CloseDraft,
    FlattenDraft,
    OnPosition,
    OrderDraft,
    PlanDraft,
    ProtectDraft,
    RepeatDraft,
    TicketDraft,
)
from signoff_shared.api.markets import MarketView
from signoff_shared.api.views import Holder, InstrumentView, PositionView, RequestView
from signoff_shared.money import quantity
from signoff_shared.orders import OUTSIDE, Action
from signoff_shared.parsing import parse_count, parse_price
from signoff_shared.policy import Scope
from signoff_shared.text import trader_name

_NUMBERS = {"count": parse_count} | dict.fromkeys(
    ("limit_price", "stop_price", "worst_price", "take_price"), parse_price
)
_EVERYONE, _ANY_ACCOUNT = "everyone", "whichever has it"
_TIFS = {
    "rest as usual": None,
    "fill what it can now": "ioc",
    "fill all now, or none": "fok",
    "rest for the day": "day",
    "rest until canceled": "gtc",
}
_TIF_ADVICE = "As usual: a stock for the day, others until canceled. At the market, never."


def _ask(name: str, label: str, if_empty: str, advice: str) -> Question:
    return Question(name, label, TextField(placeholder=if_empty), advice)


def _how_to_write(market: InstrumentView | None) -> str:
    return "Write 0.55 or 55c." if market and market.kind == "event" else "Write it in dollars."


def _triggers(market: InstrumentView | None, if_empty: str = "none") -> list[Question]:
    turns = f"It closes the position if the price turns to this. {_how_to_write(market)}"
    return [
        _ask("stop_price", "Stop", if_empty, turns),
        _ask(
            "worst_price",
            "At worst",
            "Signoff sets it",
            "The stop fills at this price or better, or not at all.",
        ),
        _ask("take_price", "Take-profit", if_empty, "It closes the position at this better price."),
    ]


def position_named(position: PositionView, holder: Holder | None = None) -> dict[str, Any]:
    """The fields of `OnPosition`."""
    named = OnPosition(
        market=str(position.instrument.instrument_id),
        account=position.account,
        owner=None if holder is None else holder.agent or OUTSIDE,
        side=position.side,
    )
    return dict(named)


class TradeForm(FormDialog):
    verb = "review"

    def numbers(self, answers: dict[str, str]) -> dict[str, Decimal]:
        """The count and the prices that were typed."""
        typed = {name: answers[name] for name in _NUMBERS if answers.get(name, "").strip()}
        if "$" in (count := typed.get("count", "")) or "usd" in count.lower():
            raise ValueError("Give a count, not dollars.")
        return {name: _NUMBERS[name](text) for name, text in typed.items()}

    def review(self, read: Callable[[], Awaitable[Any]], make: Callable[[Any], SigningDialog]) -> None:
        async def work() -> None:
            dialog = make(await read())
            self.remark, dialog.form = BLANK, self
            if self.is_active:
                self.context.open_unlocked(dialog)

        self.perform(work, "Reading the book…")

    def review_order(self, draft: TicketDraft) -> None:
        context = self.context
        self.review(
            partial(context.client.draft, draft),
            lambda _: CloseDialog(context, draft) if draft.do == "close" else OrderDialog(context, draft),
        )

    def review_plan(self, draft: PlanDraft) -> None:
        self.review(partial(self.context.client.plan, draft), partial(PlanDialog, self.context, draft))


class ApproveForm(TradeForm):
    def __init__(self, context: Context, request: RequestView) -> None:
        self._request, terms, market = request, request.legs[0].terms, request.legs[0].instrument
        most = f"At most {quantity(terms.count)}. You see the new ticket before anything is sent."
        better = f"You can only {'lower' if terms.action == 'buy' else 'raise'} it. {_how_to_write(market)}"
        changes = [_ask("count", "Count", "as asked", most), _ask("limit_price", "Limit", "as asked", better)]
        is_batch = len(request.legs) > 1
        questions = [] if is_batch else [*changes, *_triggers(market)]  # a batch goes as it was asked
        questions.append(_ask("note", "Note", "none", "The agent reads it."))
        super().__init__(context, f"Approve #{request.pending_id} with changes", questions)

    def draw_body(self, width: int, height: int) -> list[Text]:
        return [*listing([self._request], width), BLANK]

    def submit(self, answers: dict[str, str]) -> None:
        numbers, most = self.numbers(answers), self._request.legs[0].terms.count
        if not 0 < numbers.get("count", most) <= most:
            raise ValueError(f"The count must be above 0, and at most the {quantity(most)} asked for.")
        changes, note = Changes(**numbers), answers["note"].strip()
        self.review(
            partial(self.context.client.ticket, self._request.pending_id, **dict(changes)),
            lambda _: ApproveDialog(self.context, self._request, changes, note),
        )


class RepeatForm(TradeForm):
    def __init__(self, context: Context, request: RequestView) -> None:
        self._request, advice = request, "You see the new ticket before anything is sent."
        changes = [
            _ask("count", "Count", "as asked", advice),
            _ask("limit_price", "Limit", "as asked", advice),
            *_triggers(request.legs[0].instrument),
        ]
        super().__init__(context, f"#{request.pending_id} again, with changes", changes)

    def draw_body(self, width: int, height: int) -> list[Text]:
        return [*listing([self._request], width), BLANK]

    def submit(self, answers: dict[str, str]) -> None:
        self.review_order(RepeatDraft(pending_id=self._request.pending_id, **self.numbers(answers)))


class OrderForm(TradeForm):
    def __init__(self, context: Context, subject: Subject | None = None, action: Action = "buy") -> None:
        """With no `subject`, it asks for the market."""
        self._market = market = subject.market if subject else None
        self._side = Choice(["YES", "NO"], subject.side.upper() if subject else None)
        self._which_side = Question("side", "Side", self._side, "Only an event has a NO.")
        self._typed_market = _ask("market", "Market", "", "Its symbol, its id or a link to it.")
        self._account = Choice([_ANY_ACCOUNT, *(accounts := [each.name for each in context.feed.accounts])])
        has_sides = market is None or market.kind == "event"
        worst = f"The worst price{', of the side traded' * has_sides}. {_how_to_write(market)}"
        questions = [
            _ask("count", "Count", _counted_in(market), "You see its ticket before anything is sent."),
            _ask("limit_price", "Limit", "at the market", worst),
            Question("action", "Action", Choice(["buy", "sell"], action)),
            *[self._which_side] * has_sides,
            Question("tif", "It may", Choice(list(_TIFS)), _TIF_ADVICE),
            *_triggers(market),
        ]
        if market is None:
            questions.insert(0, self._typed_market)
            questions += [Question("account", "Account", self._account)] * (len(accounts) > 1)
        super().__init__(context, "Your own order", questions)
        self._quotes = Loader(self, context.client.quotes, context.redraw, every_s=2)
        self._found = Loader(self, self._find, context.redraw, every_s=60)

    async def _find(self, named: tuple[str, str]) -> MarketView:
        typed, account = named
        return await self.context.client.resolve_market(typed, None if account == _ANY_ACCOUNT else account)

    def sync(self) -> None:
        if self._market is None:
            typed = "" if self._current is self._typed_market else self._typed_market.field.value.strip()
            self._found.want((typed, self._account.value) if typed else None)
            is_event = self._found.value is not None and self._found.value.kind == "event"
            # A NO that was chosen stays in sight, to be refused, and is never sent as a plain buy.
            self.show_question(self._which_side, is_event or self._side.value == "NO")
        self._quotes.want([self._market.instrument_id] if self._market and self.is_active else None)
        super().sync()

    def draw_body(self, width: int, height: int) -> list[Text]:
        if (market := self._market) is None:
            return paragraph("The position will be yours. Halts and the account's limits apply.", width)
        quote = (self._quotes.value or {}).get(market.instrument_id)
        return [BLANK, *draw_quote(market, quote, "no" if self._side.value == "NO" else "yes", width), BLANK]

    def submit(self, answers: dict[str, str]) -> None:
        numbers, market = self.numbers(answers), self._market
        if not (market or answers["market"].strip()):
            raise ValueError("Give the market's symbol, its id or a link to it.")
        if "count" not in numbers:
            raise ValueError("Give a count.")
        account = market.account if market else self._account.value
        terms = {
            "market": str(market.instrument_id) if market else answers["market"],
            "account": None if account == _ANY_ACCOUNT else account,
            "action": answers["action"],
            "side": self._side.value.lower(),
            "tif": _TIFS[answers["tif"]],
        }
        self.review_order(OrderDraft.model_validate(terms | numbers))


class PositionForm(TradeForm):
    def __init__(
        self,
        context: Context,
        caption: str,
        position: PositionView,
        holder: Holder | None,
        questions: Sequence[Question],
    ) -> None:
        self._position = position
        self._holders = {_EVERYONE: None} | {_holder_label(each): each for each in position.holders}
        self._owner = Choice(list(self._holders), _holder_label(holder) if holder else None)
        whose = Question("owner", "Held by", self._owner, "All of the position, or one owner's part.")
        super().__init__(context, caption, [*questions, *[whose] * (len(position.holders) > 1)])

    @property
    def named(self) -> dict[str, Any]:
        return position_named(self._position, self._holders[self._owner.value])

    def draw_body(self, width: int, height: int) -> list[Text]:
        return [BLANK, *draw_held(self._position, width), BLANK]


class CloseForm(PositionForm):
    def __init__(self, context: Context, position: PositionView, holder: Holder | None) -> None:
        worst = f"The worst price that you accept. {_how_to_write(position.instrument)}"
        questions = [
            _ask("count", "Count", "all of it", "You see its ticket before anything is sent."),
            _ask("limit_price", "Limit", "Signoff sets it", worst),
        ]
        super().__init__(context, "Close part, or at a limit", position, holder, questions)

    def submit(self, answers: dict[str, str]) -> None:
        self.review_order(CloseDraft(**self.named | self.numbers(answers)))


class ProtectForm(PositionForm):
    def __init__(self, context: Context, position: PositionView, holder: Holder | None) -> None:
        is_set = any(stop.state not in ("fired", "failed") for stop in position.stops)
        questions = _triggers(position.instrument, "as it is" if is_set else "none")
        super().__init__(context, "Protect", position, holder, questions)

    def submit(self, answers: dict[str, str]) -> None:
        self.review_plan(ProtectDraft(**self.named | self.numbers(answers)))


class FlattenForm(TradeForm):
    DEFAULT_CLASSES = "danger"

    def __init__(self, context: Context) -> None:
        scopes = [Scope()]
        if overview := context.feed.overview:
            scopes += [Scope(account=account.name) for account in overview.accounts]
            scopes += [
                Scope(agent=a.name) for a in overview.agents if not a.revoked or overview.held_by(a.name)
            ]
        self._scopes = {each.label: each for each in scopes}
        questions = [
            Question("scope", "What", Choice(list(self._scopes)), "Everything, an account or an agent."),
            Question(
                "outside", "Outside orders", Choice(["leave", "cancel too"]), "Those placed without Signoff."
            ),
        ]
        super().__init__(context, "Flatten", questions)

    def draw_body(self, width: int, height: int) -> list[Text]:
        effect = "Halts, cancels the orders and closes every position."
        return paragraph(f"{effect} You see each one's price before anything is done.", width)

    def submit(self, answers: dict[str, str]) -> None:
        self.review_plan(
            FlattenDraft(scope=self._scopes[answers["scope"]], outside_too=answers["outside"] != "leave")
        )


def flatten_offer(app: App[Any], context: Context, label: str = "") -> Offer:
    return Offer("flatten", lambda: app.push_screen(FlattenForm(context)), label, context.signing_obstacle)


def open_approval(context: Context, request: RequestView) -> object:
    dialog = ApproveDialog(context, request)
    dialog.make_form = partial(ApproveForm, context, request)
    return context.open_unlocked(dialog)


def open_close(context: Context, position: PositionView, holder: Holder | None) -> object:
    dialog = CloseDialog(context, CloseDraft(**position_named(position, holder)))
    dialog.make_form = partial(CloseForm, context, position, holder)
    return context.open_unlocked(dialog)


def open_unprotect(context: Context, position: PositionView, holder: Holder | None) -> object:
    return context.open_unlocked(
        PlanDialog(context, ProtectDraft(**position_named(position, holder), off=True))
    )


def open_repeat(context: Context, request: RequestView) -> object:
    dialog = OrderDialog(context, RepeatDraft(pending_id=request.pending_id))
    dialog.make_form = partial(RepeatForm, context, request) if len(request.legs) == 1 else None
    return context.open_unlocked(dialog)


def _counted_in(market: InstrumentView | None) -> str:
    if market is None:
        return "how many"
    return "shares" if market.unit == "share" else market.unit or "contracts"


def _holder_label(holder: Holder) -> str:
    return f"{trader_name(holder.agent)}: {quantity(abs(holder.count))}"
