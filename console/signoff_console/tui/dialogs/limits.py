"""Adding an agent, and editing the limits of an agent, an account or the desk."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

from pydantic import BaseModel, JsonValue
from rich.text import Text
from textual import events

from signoff_console.allowing import Preview, allowlist_of, preview, typed_entries, typed_patterns
from signoff_console.tui.context import Context
from signoff_console.tui.dialogs.form import FormDialog, Question
from signoff_console.tui.dialogs.readers import TokenDialog
from signoff_console.tui.draw.lines import BLANK, line, wrap
from signoff_console.tui.widgets.fields import Choice, TextField
from signoff_shared.api.actions import AddAgent, SetAgent, SetLimits
from signoff_shared.api.views import AccountView, AgentView
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import parse_amount, plain
from signoff_shared.parsing import as_id, is_no_limit, parse_count, parse_whole
from signoff_shared.policy import AgentPolicy, DeskLimits, Toolset

_PREVIEW_LINES = 3
_TYPING_PAUSE_S = 0.3
_APPROVALS = {"an operator approves": "require_human", "sent automatically": "auto"}


@dataclass(frozen=True)
class Setting:
    """One field of a policy, as it is asked for and read back."""

    name: str
    label: str
    kind: Literal["amount", "optional amount", "tally", "switch", "approval", "markets"]
    help: str

    def question(self, value: JsonValue) -> Question:
        field: TextField | Choice
        if self.kind == "switch":
            field = Choice(["no", "yes"], "yes" if value else "no")
        elif self.kind == "approval":
            field = Choice(list(_APPROVALS), next(text for text, own in _APPROVALS.items() if own == value))
        elif isinstance(value, list):
            field = TextField(", ".join(map(str, value)) or "nothing", "all")
        else:
            field = TextField(
                "" if value is None else str(value), "all" if self.kind == "markets" else "none"
            )
        return Question(self.name, self.label, field, self.help)

    def read(self, answer: str) -> JsonValue:
        try:
            return self._read(answer.strip())
        except ValueError as error:
            raise ValueError(f"{self.label}: {error}") from None

    def _read(self, answer: str) -> JsonValue:
        if self.kind == "switch":
            return answer == "yes"
        if self.kind == "approval":
            return _APPROVALS[answer]
        if self.kind == "markets":
            entries = typed_entries(answer or "all")
            return None if entries is None else [as_id(each) or each for each in entries]
        if self.kind == "tally":
            return parse_whole(answer)
        if self.kind == "optional amount" and (not answer or is_no_limit(answer)):
            return None
        if self.name.endswith("_usd"):
            return plain(parse_amount(answer))
        return plain(parse_count(answer.removesuffix("%") if self.name.endswith("_pct") else answer))


AGENT_SETTINGS = (
    Setting(
        "approval", "Its orders", "approval", "Sent automatically, they need only be within every limit."
    ),
    Setting("max_order_usd", "Largest order, $", "amount", "The notional of one order."),
    Setting("max_daily_usd", "Each day, $", "amount", "Per UTC day. Waiting requests count."),
    Setting(
        "max_daily_loss_usd", "Daily loss, $", "optional amount", "Reaching it makes this agent reduce-only."
    ),
    Setting(
        "max_exposure_usd",
        "Exposure, $",
        "optional amount",
        "All that it holds, with its open and waiting orders.",
    ),
    Setting("max_open_orders", "Open orders", "tally", "Resting, waiting and in flight."),
    Setting("max_waiting", "Waiting requests", "tally", "How many it may queue for you."),
    Setting("max_writes_per_minute", "Writes a minute", "tally", "Cancels are never limited."),
    Setting("allow", "Markets", "markets", "Symbols, ids, or patterns such as KXFED*. Empty allows all."),
    Setting("auto_under_usd", "Pass orders under, $", "optional amount", "Unless they have a warning."),
    Setting("auto_daily_usd", "  up to, a day, $", "optional amount", "So that slicing gains nothing."),
    Setting("auto_exits", "Pass exits", "switch", "Orders that only reduce its position, with no warning."),
    Setting("require_deadman", "Require dead-man", "switch", "It cannot place while its timer is off."),
    Setting(
        "account_wide", "Account-wide", "switch", "Its cancels and dead-man reach every order on the account."
    ),
    Setting("read_only", "Read-only", "switch", "It can look, and not trade."),
)
ACCOUNT_SETTINGS = (
    Setting("max_daily_usd", "Each day, $", "optional amount", "Over all of the account's agents."),
    Setting(
        "max_position_contracts",
        "Position, count",
        "optional amount",
        "Contracts, shares or coins in one market, orders included.",
    ),
    Setting("max_position_usd", "Position, $", "optional amount", "Per instrument, orders included."),
    Setting("max_event_usd", "One event, $", "optional amount", "Across its markets, orders included."),
    Setting(
        "collar_pct",
        "Price collar, %",
        "optional amount",
        "From the mark: of $1 on an event, else of the mark.",
    ),
    Setting(
        "max_daily_loss_usd", "Daily loss, $", "optional amount", "Reaching it makes the account reduce-only."
    ),
)
DESK_SETTINGS = (
    Setting("max_live_daily_usd", "Live, each day, $", "optional amount", "Over all live accounts together."),
    Setting("two_operators_above_usd", "Two operators above, $", "optional amount", "Both must approve."),
)


class _SettingsDialog(FormDialog):
    def __init__(
        self,
        context: Context,
        caption: str,
        settings: Sequence[Setting],
        current: BaseModel,
        before: Sequence[Question] = (),
        after: Sequence[Question] = (),
    ) -> None:
        self._settings, self._model, self._values = settings, type(current), current.model_dump(mode="json")
        questions = [setting.question(self._values[setting.name]) for setting in settings]
        reason = Question("reason", "Reason", TextField(placeholder="optional"), "It goes in the journal.")
        super().__init__(context, caption, [*before, *questions, *after, reason])

    def draw_body(self, width: int, height: int) -> list[Text]:
        return [BLANK]

    def changes(self, answers: dict[str, str]) -> dict[str, JsonValue]:
        """Only what was edited, so that another operator's change in the meantime stands."""
        values = {setting.name: setting.read(answers[setting.name]) for setting in self._settings}
        self._model.model_validate({name: value for name, value in values.items() if name != "allow"})
        return {name: value for name, value in values.items() if value != self._values[name]}


class _AgentDialog(_SettingsDialog):
    """While the markets are typed, it shows what their patterns match."""

    _looked_for: tuple[Sequence[str], Sequence[str]] = ((), ())  # the accounts, and the patterns
    _previews: Sequence[Preview] = ()

    def accounts(self, answers: dict[str, str]) -> list[str]:
        """Those that the agent will be on."""
        raise NotImplementedError

    def draw_footing(self, width: int, height: int) -> list[Text]:
        if self.remark or self._current.name != "allow" or not self._previews:
            return super().draw_footing(width, height)
        shown = sorted(self._previews, key=lambda each: not each.is_doubtful)[:_PREVIEW_LINES]
        texts = (line((each.text, "warn" if each.is_doubtful else "muted")) for each in shown)
        return [BLANK, *(row for text in texts for row in wrap(text, width, _PREVIEW_LINES // len(shown)))]

    async def edit(self, event: events.Key) -> None:
        await super().edit(event)
        self._look_for_patterns()

    async def with_markets_found(
        self, changes: dict[str, JsonValue], answers: dict[str, str], before: AgentPolicy
    ) -> dict[str, JsonValue]:
        if not changes.get("allow"):
            return changes
        entries = typed_entries(answers["allow"]) or []
        try:
            allow = await allowlist_of(self.context.client, self.accounts(answers), entries, before.allow)
        except ValueError as error:
            raise Refusal(Code.INVALID_ARGUMENT, str(error)) from None
        return changes | {"allow": [*allow]}

    def _look_for_patterns(self) -> None:
        answers = {asked.name: asked.field.value for asked in self._questions}
        try:
            patterns = typed_patterns(typed_entries(answers["allow"]))
        except ValueError:  # it is still being typed
            patterns = []
        if (wanted := (self.accounts(answers), patterns)) != self._looked_for:
            self._looked_for, self._previews = wanted, ()
            look: Any = partial(self._look, *wanted)  # not a coroutine, which may be canceled unstarted
            self.run_worker(look, group="preview", exclusive=True)

    async def _look(self, accounts: list[str], patterns: list[str]) -> None:
        await asyncio.sleep(_TYPING_PAUSE_S)  # so that a venue is not searched at each key
        try:
            self._previews = [await preview(self.context.client, accounts, each) for each in patterns]
        except Refusal as refusal:
            self._previews = [Preview(refusal.cause, is_doubtful=True)]
        self.context.redraw()


class AddAgentDialog(_AgentDialog):
    verb = "add"

    def __init__(self, context: Context, accounts: Sequence[AccountView]) -> None:
        self._accounts = {_account_label(account.name, account.mode): account.name for account in accounts}
        first = [
            Question("name", "Name", TextField(), "Letters, digits, dots, dashes and underscores."),
            Question("account", "Account", Choice(list(self._accounts))),
            Question(
                "toolset", "Toolset", Choice(get_args(Toolset)), "The MCP tools that it gets, for good."
            ),
        ]
        super().__init__(context, "Add an agent", AGENT_SETTINGS, AgentPolicy(), first)

    def submit(self, answers: dict[str, str]) -> None:
        who = {"name": answers["name"].strip(), "account": self._accounts[answers["account"]]}
        changes = self.changes(answers)
        action = AddAgent.model_validate(who | {"toolset": answers["toolset"], "reason": answers["reason"]})

        async def add() -> None:
            policy = AgentPolicy.model_validate(
                await self.with_markets_found(changes, answers, action.policy)
            )
            await TokenDialog.follow(self, action.model_copy(update={"policy": policy}))

        self.perform(add, "Adding…")

    def accounts(self, answers: dict[str, str]) -> list[str]:
        return [self._accounts[answers["account"]]]


class EditAgentDialog(_AgentDialog):
    def __init__(self, context: Context, agent: AgentView) -> None:
        self._agent, self._moves = agent, dict[str, list[str]]()
        if not agent.more_accounts:  # several are named with `signoff agent set`
            self._moves[_account_label(agent.account, agent.mode)] = []
            for account in context.feed.accounts:
                self._moves.setdefault(_account_label(account.name, account.mode), [account.name])
        warning = "A move stops its requests and orders on the old account. Its positions stay there."
        after = [Question("account", "Account", Choice(list(self._moves)), warning)] * (len(self._moves) > 1)
        super().__init__(context, f"Limits of agent {agent.name}", AGENT_SETTINGS, agent.policy, after=after)

    def submit(self, answers: dict[str, str]) -> None:
        changes, accounts = self.changes(answers), self._moves.get(answers.get("account", ""), [])
        action = SetAgent(name=self._agent.name, changes=changes, accounts=accounts, reason=answers["reason"])

        async def save() -> None:
            found = await self.with_markets_found(changes, answers, self._agent.policy)
            outcome = await self.context.act(
                action.model_copy(update={"changes": found}), on_progress=self.step_aside
            )
            self.finish(outcome.message, "warn" if outcome.orders_left or outcome.unresolved else "good")

        if changes or accounts:
            self.perform(save, "Saving…")
        else:
            self.finish("Nothing changed.", "muted")

    def accounts(self, answers: dict[str, str]) -> list[str]:
        agent = self._agent
        return self._moves.get(answers.get("account", "")) or [agent.account, *agent.more_accounts]


def _account_label(name: str, mode: str | None) -> str:
    return f"{name} ({(mode or 'gone').upper()})"


class EditLimitsDialog(_SettingsDialog):
    def __init__(self, context: Context, of: AccountView | DeskLimits) -> None:
        self._account = of.name if isinstance(of, AccountView) else None
        if isinstance(of, AccountView):
            super().__init__(context, f"Limits of account {of.name}", ACCOUNT_SETTINGS, of.limits)
        else:
            super().__init__(context, "Limits of the desk", DESK_SETTINGS, of)

    def submit(self, answers: dict[str, str]) -> None:
        if changes := self.changes(answers):
            self.send(SetLimits(account=self._account, changes=changes, reason=answers["reason"]), "Saving…")
        else:
            self.finish("Nothing changed.", "muted")
