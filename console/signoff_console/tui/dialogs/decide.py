"""The decisions that need something typed: a reason, or the truth about an unknown order."""

from collections.abc import Sequence
from functools import partial

from rich.text import Text
from textual import events

from signoff_console.tui.context import Context
from signoff_console.tui.dialogs.form import FormDialog, Question, paragraph
from signoff_console.tui.draw import words
from signoff_console.tui.draw.grid import Column, grid
from signoff_console.tui.draw.lines import BLANK, first_of, line, wrap
from signoff_console.tui.widgets.bars import Button, key_button
from signoff_console.tui.widgets.fields import Choice, TextField
from signoff_shared.api.actions import Reject, Settle
from signoff_shared.api.views import RequestView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import usd
from signoff_shared.orders import State
from signoff_shared.story import ENDED_UNSENT
from signoff_shared.text import counted, trader_name

QUICK_REASONS = (
    "Too large. Ask again with a smaller count.",
    "The price is wrong. Check the book and your units.",
    "This repeats another order.",
    "The reasoning does not convince me.",
    "Do not trade this market.",
)

_COLUMNS: list[Column[RequestView]] = [
    Column("", lambda request: f"#{request.pending_id}"),
    Column("", lambda request: trader_name(request.agent), shrinks_to=6),
    Column("", lambda request: words.mode_word(request.mode)),
    Column("", words.request_trade),
    Column("", lambda request: usd(request.notional_usd), right=True, minor=1),
    Column("", words.symbol, shrinks_to=8),
]


def listing(requests: Sequence[RequestView], width: int) -> list[Text]:
    return [
        BLANK,
        *first_of(grid(_COLUMNS, requests[:100], width, titled=False) + [BLANK] * len(requests[100:]), 6),
    ]


class RejectDialog(FormDialog):
    verb = "reject"

    def __init__(self, context: Context, requests: Sequence[RequestView]) -> None:
        self._requests, self._reason = requests, TextField(placeholder="type one, or choose with ↓")
        caption = (
            f"Reject #{requests[0].pending_id}" if len(requests) == 1 else f"Reject {len(requests):,} orders"
        )
        super().__init__(
            context, caption, [Question("reason", "Reason", self._reason, "The agent reads the reason.")]
        )

    def draw_body(self, width: int, height: int) -> list[Text]:
        choices = [
            line(("▸ ", "accent.strong"), reason)
            if reason == self._reason.value
            else line("  ", (reason, "muted"))
            for reason in QUICK_REASONS
        ]
        feed = self.context.feed
        gone = [request.pending_id for request in self._requests if not feed.still_waits(request.pending_id)]
        fate = (
            line((words.fate(gone[0], feed.ended(gone[0])), "bad.strong"))
            if gone and not self.is_busy
            else BLANK
        )
        return [*listing(self._requests, width), *wrap(fate, width, 2), *choices, BLANK]

    def buttons(self) -> list[Button]:
        return [*super().buttons(), ("", key_button("↑ ↓", "quick reasons"))]

    def on_click(self, event: events.Click) -> None:
        from_bottom = self.body.size.height - 1 - event.y
        if event.widget is self.body and 0 < from_bottom <= len(QUICK_REASONS):
            self._choose(-from_bottom)

    async def edit(self, event: events.Key) -> None:
        typed = self._reason.value
        if event.key not in ("up", "down"):
            await super().edit(event)
        elif typed in QUICK_REASONS:
            self._choose(QUICK_REASONS.index(typed) + (1 if event.key == "down" else -1))
        elif not typed:
            self._choose(0 if event.key == "down" else -1)

    def submit(self, answers: dict[str, str]) -> None:
        self.perform(partial(self._reject_each, answers["reason"]), "Rejecting…")

    def _choose(self, place: int) -> None:
        self._reason.value = QUICK_REASONS[place % len(QUICK_REASONS)]
        self._reason.select_all()
        self.sync()

    async def _reject_each(self, reason: str) -> None:
        approved, ended = [], 0
        for request in self._requests:
            try:
                with self.context.deciding(request.pending_id):
                    await self.context.act(
                        Reject(pending_id=request.pending_id, digest=request.digest, reason=reason)
                    )
            except Refusal as refusal:
                if refusal.code is not Code.NOT_PENDING or len(self._requests) == 1:
                    raise
                if refusal.details.get("state") in ENDED_UNSENT:
                    ended += 1
                else:
                    approved.append(f"#{request.pending_id}")
        several, rejected = len(self._requests) > 1, len(self._requests) - len(approved) - ended
        what = counted(rejected, "order") if several else f"#{self._requests[0].pending_id}"
        others = f" {ended} had already ended." * bool(ended)
        if approved:
            lead = f"Already approved, and may be live: {', '.join(approved)}."
            self.finish(f"{lead} {what} rejected.{others}", "warn")
        else:
            self.finish(f"{what} rejected. Nothing was sent.{others}", "text")


class SettleDialog(FormDialog):
    verb = "settle"
    _UNDECIDED, _PLACED, _NOT_PLACED = "choose", "it was placed", "it was not placed"

    def __init__(self, context: Context, request: RequestView) -> None:
        self._request = request
        unknown = [place for place, leg in enumerate(request.legs, 1) if leg.state is State.UNKNOWN]
        self._order = Choice([str(place) for place in unknown])
        answers = Choice([self._UNDECIDED, self._PLACED, self._NOT_PLACED])
        questions = [
            Question("placed", "At the venue", answers, "Later evidence from the venue overrules you."),
            Question("note", "Note", TextField(placeholder="how you know"), "It goes in the journal."),
        ]
        if len(unknown) > 1:
            choose = f"{len(unknown)} are unknown, and each is settled by itself. Choose with ← and →."
            questions.insert(0, Question("order", "In the batch", self._order, choose))
        super().__init__(context, f"Settle #{request.pending_id} by hand", questions)

    def draw_body(self, width: int, height: int) -> list[Text]:
        legs, place = self._request.legs, int(self._order.value)
        leg = legs[place - 1]
        alone = self._request.model_copy(update={"legs": [leg], "notional_usd": leg.notional_usd})
        what = "this order" + f", number {place} of a batch of {len(legs)}" * (len(legs) > 1)
        advice = f"Signoff cannot tell whether the venue got {what}. Look at the venue itself first."
        return listing([alone], width) + paragraph(advice, width)

    def submit(self, answers: dict[str, str]) -> None:
        if answers["placed"] == self._UNDECIDED:
            raise ValueError("Choose whether it was placed, with ← and →.")
        if not answers["note"].strip():
            raise ValueError("Write a note that says how you know.")
        placed = answers["placed"] == self._PLACED
        order = int(self._order.value) if len(self._request.legs) > 1 else None
        action = Settle(
            pending_id=self._request.pending_id, placed=placed, order=order, reason=answers["note"]
        )
        self.send(action, "Settling…")
