"""Stopping trading, which needs no key, and starting it again, which does."""

from functools import partial

from rich.text import Text

from signoff_console.tui.context import Context
from signoff_console.tui.dialogs.form import FormDialog, Question, paragraph
from signoff_console.tui.widgets.fields import Choice, TextField
from signoff_shared.api.actions import Halt, Resume
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.policy import HaltLevel, Scope

EVERYTHING = Scope()
_LEVELS: dict[str, HaltLevel] = {"halt": "halted", "reduce-only": "reduce_only"}


class HaltDialog(FormDialog):
    DEFAULT_CLASSES = "danger"
    verb = "halt"
    is_urgent = True

    def __init__(self, context: Context, scope: Scope = EVERYTHING) -> None:
        scopes = [EVERYTHING, scope]
        if overview := context.feed.overview:
            scopes += [Scope(account=account.name) for account in overview.accounts]
            scopes += [Scope(agent=agent.name) for agent in overview.agents if not agent.revoked]
        self._scopes = {each.label: each for each in scopes}
        questions = [
            Question(
                "scope",
                "What",
                Choice(list(self._scopes), scope.label),
                "Everything, an account or an agent.",
            ),
            Question(
                "level",
                "How far",
                Choice(list(_LEVELS)),
                "Reduce-only still allows orders that close positions.",
            ),
            Question(
                "outside", "Outside orders", Choice(["leave", "cancel too"]), "Those placed without Signoff."
            ),
            Question("reason", "Reason", TextField(placeholder="optional"), "Agents and the journal get it."),
        ]
        super().__init__(context, "Halt", questions)

    def draw_body(self, width: int, height: int) -> list[Text]:
        effect = "Voids waiting requests, cancels resting orders, and holds until an operator resumes."
        flatten = self.context.keymap.shown("flatten")
        return paragraph(f"{effect} Positions stay open, until you flatten ({flatten}).", width)

    def submit(self, answers: dict[str, str]) -> None:
        halt = Halt(
            scope=self._scopes[answers["scope"]],
            level=_LEVELS[answers["level"]],
            outside_too=answers["outside"] != "leave",
            reason=answers["reason"],
        )
        self.perform(partial(self._halt, halt), "Halting, and checking with the venues…")

    async def _halt(self, halt: Halt) -> None:
        outcome = await self.context.act(halt, on_progress=self.step_aside)
        self.context.unresolved = outcome.unresolved
        self.finish(outcome.message, "bad" if outcome.orders_left or outcome.unresolved else "warn")


class ResumeDialog(FormDialog):
    verb = "resume"

    def __init__(self, context: Context, scopes: list[Scope]) -> None:
        self._scopes = {scope.label: scope for scope in scopes}
        # The feed reads on behind the dialog, and a halt that it brings must not count as seen.
        self._seen = context.feed.overview.head if context.feed.overview else None
        questions = [
            Question("scope", "What", Choice(list(self._scopes)), "Any other halt stays in force."),
            Question("reason", "Reason", TextField(placeholder="optional"), "It goes in the journal."),
        ]
        super().__init__(context, "Resume", questions)

    def draw_body(self, width: int, height: int) -> list[Text]:
        return paragraph(
            "Agents may place orders again. What was voided or canceled does not come back.", width
        )

    def submit(self, answers: dict[str, str]) -> None:
        resume = Resume(scope=self._scopes[answers["scope"]], reason=answers["reason"])
        self.perform(partial(self._resume, resume), "Resuming…")

    async def _resume(self, resume: Resume) -> None:
        try:
            outcome = await self.context.act(resume, self._seen)
        except Refusal as refusal:
            if refusal.code is Code.REVIEW_AGAIN:  # it quotes the new halt, so the next try may lift it
                self._seen = (await self.context.client.overview()).head
            raise
        self.finish(outcome.message, "good")
