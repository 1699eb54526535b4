"""Adding an agent, and editing the limits of an agent, an account or the desk."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

from pydantic import BaseModel, JsonValue
from rich.text import Text

from signoff_console.parsing import is_no_limit, parse_count, parse_whole
from signoff_console.tui.context import Context
from signoff_console.tui.dialogs.form import FormDialog, Question
from signoff_console.tui.dialogs.readers import TokenDialog
from signoff_console.tui.draw.lines import BLANK
from signoff_console.tui.widgets.fields import Choice, TextField
from signoff_shared.api.actions import AddAgent, SetAgent, SetLimits
from signoff_shared.api.views import AccountView, AgentView
from signoff_shared.money import parse_amount, plain
from signoff_shared.policy import AgentPolicy, DeskLimits, Toolset

_APPROVALS = {"an operator approves": "require_human", "sent automatically": "auto"}


@dataclass(frozen=True)
class Setting:
    """One field of a policy, as it is asked for and read back."""

    name: str
    label: str
    kind: Literal["amount", "optional amount", "tally", "switch", "approval", "ids"]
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
            field = TextField("" if value is None else str(value), "all" if self.kind == "ids" else "none")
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
        if self.kind == "ids":
            return _ids(answer.lower())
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
    Setting("max_open_orders", "Open orders", "tally", "Resting, waiting and in flight."),
    Setting("max_waiting", "Waiting requests", "tally", "How many it may queue for you."),
    Setting("max_writes_per_minute", "Writes a minute", "tally", "Cancels are never limited."),
    Setting("allow", "Instrument ids", "ids", "Such as 1, 4, 7. Empty allows all."),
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
        "max_position_contracts", "Position, contracts", "optional amount", "Per instrument, orders included."
    ),
    Setting("max_position_usd", "Position, $", "optional amount", "Per instrument, orders included."),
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


def _ids(typed: str) -> JsonValue:
    if typed in ("", "all"):
        return None
    if typed == "nothing":
        return []
    ids = re.findall(r"[^\s,]+", typed)
    if not ids or any(map(is_no_limit, ids)):
        raise ValueError(f"{typed!r} could mean every market or none. Give ids, or say all or nothing.")
    try:
        return [parse_whole(each) for each in ids]
    except ValueError:
        raise ValueError(
            "only numbers go here, such as 1, 4, 7. For symbols, run `signoff agent set NAME --allow SYMBOL`."
        ) from None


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
        self._model.model_validate(values)
        return {name: value for name, value in values.items() if value != self._values[name]}


class AddAgentDialog(_SettingsDialog):
    verb = "add"

    def __init__(self, context: Context, accounts: Sequence[AccountView]) -> None:
        self._accounts = {_account_label(account.name, account.mode): account.name for account in accounts}
        first = [
            Question("name", "Name", TextField(), "Letters, digits, dots, dashes and underscores."),
            Question("account", "Account", Choice(list(self._accounts))),
            Question("toolset", "Toolset", Choice(get_args(Toolset)), "The MCP tools that it gets."),
        ]
        super().__init__(context, "Add an agent", AGENT_SETTINGS, AgentPolicy(), first)

    def submit(self, answers: dict[str, str]) -> None:
        who = {"name": answers["name"].strip(), "account": self._accounts[answers["account"]]}
        action = AddAgent.model_validate(
            who
            | {"toolset": answers["toolset"], "policy": self.changes(answers), "reason": answers["reason"]}
        )
        self.perform(partial(TokenDialog.follow, self, action), "Adding…")


class EditAgentDialog(_SettingsDialog):
    def __init__(self, context: Context, agent: AgentView) -> None:
        self._agent, self._moves = agent.name, dict[str, list[str]]()
        if not agent.more_accounts:  # several are named with `signoff agent set`
            self._moves[_account_label(agent.account, agent.mode)] = []
            for account in context.feed.accounts:
                self._moves.setdefault(_account_label(account.name, account.mode), [account.name])
        warning = "A move stops its requests and orders on the old account. Its positions stay there."
        after = [Question("account", "Account", Choice(list(self._moves)), warning)] * (len(self._moves) > 1)
        super().__init__(context, f"Limits of agent {agent.name}", AGENT_SETTINGS, agent.policy, after=after)

    def submit(self, answers: dict[str, str]) -> None:
        changes, accounts = self.changes(answers), self._moves.get(answers.get("account", ""), [])
        if changes or accounts:
            action = SetAgent(name=self._agent, changes=changes, accounts=accounts, reason=answers["reason"])
            self.send(action, "Saving…")
        else:
            self.finish("Nothing changed.", "muted")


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
