"""A flatten's ticket: each position in its scope, with the worst price that the operator signs."""

from decimal import Decimal

from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.principals import Operator
from signoff_server.desk.exits.close_terms import close_terms, would_realise
from signoff_server.desk.exits.holdings import describe_position, look_at, open_positions
from signoff_server.store.principals import all_agents
from signoff_shared.api.actions import Flatten
from signoff_shared.api.drafts import FlattenDraft, Plan
from signoff_shared.api.sentences import DOT, Fact, Phrase, fact, profit, sentence
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_refusal
from signoff_shared.exits import Bound, PositionId
from signoff_shared.money import ZERO, quantity, usd_price
from signoff_shared.orders import Mode
from signoff_shared.policy import Scope
from signoff_shared.text import counted, did_you_mean

_MODES: tuple[Mode, ...] = ("paper", "demo", "live")
WAY_OUT_WHILE_SHUT = "A close by hand can wait for the open, and passes the halt."
_UNPRICED = "What has no price below is still tried, with a close's usual limit from the mark of that moment."


async def plan_flatten(desk: Desk, who: Operator, asked: FlattenDraft) -> Plan:
    scope, accounts = asked.scope, await accounts_in(desk, asked.scope)
    facts: list[Fact] = []
    bounds: list[Bound] = []
    gains: list[Decimal | None] = []
    unread: list[str] = []

    async def look(account: Account, position: PositionId) -> None:
        held = await look_at(desk, account, position)
        terms = close_terms(held, desk.clock())
        outcome = await desk.store.read(lambda tx: would_realise(tx, who, held, terms))
        bounds.append(Bound(position=position, worst_price=terms.limit_price))
        gains.append(outcome.pnl_usd)
        thin = Phrase(f" (only {quantity(outcome.count)} would fill)", "warn")
        bound = (
            f"{describe_position(desk, position, terms.count)}, at {usd_price(terms.limit_price)} or better"
        )
        facts.append(
            fact("Close", bound, *[thin] * (outcome.count < terms.count), DOT, profit(outcome.pnl_usd))
        )

    for account in accounts:
        if isinstance(positions := await or_refusal(open_positions(desk, account, scope.agent)), Refusal):
            facts.append(fact("Waits", Phrase(f"{account.name}: {positions.cause}", "warn")))
            unread.append(account.name)
            continue
        for position in positions:
            if refusal := await or_refusal(look(account, position)):
                facts.append(
                    fact(
                        "Shut" if "opens_at_ns" in refusal.details else "Cannot close",
                        Phrase(f"{describe_position(desk, position)}: {refusal.cause}", "warn"),
                    )
                )
    outside = "outside orders too" if asked.outside_too else "Signoff's orders"
    summary = [
        fact("First", f"Halts {scope.label}, and cancels {outside}. It stays halted until you resume.")
    ]
    if gains:
        total_usd = None if None in gains else sum(filter(None, gains), ZERO)
        summary.append(fact("Realises", profit(total_usd), Phrase(" after fees, at these prices", "muted")))
    if any(each.label == "Shut" for each in facts):
        summary.append(fact("Left open", f"What is in a shut market. {WAY_OUT_WHILE_SHUT}"))
    if any(each.label not in ("Close", "Shut") for each in facts):
        summary.append(fact("Unpriced", _UNPRICED))
    to_close = [f"{counted(len(bounds), 'position')} to close"] * bool(bounds or not unread)
    to_close += [f"whatever is held on {', '.join(unread)}"] * bool(unread)
    return Plan(
        now_ns=desk.clock(),
        mode=max((account.mode for account in accounts), key=_MODES.index, default="paper"),
        headline=sentence(Phrase(f"FLATTEN {scope.label}", "text.strong"), f": {', and '.join(to_close)}"),
        facts=[*summary, *sorted(facts, key=lambda each: each.label == "Close")],
        action=Flatten(scope=scope, outside_too=asked.outside_too, bounds=bounds),
    )


async def accounts_in(desk: Desk, scope: Scope) -> list[Account]:
    """An agent may hold positions on an account that it has left, and after it is revoked."""
    if scope.account:
        return [desk.account(scope.account)]
    if scope.agent is None:
        return list(desk.accounts.values())
    agents = {row.name: row for row in await desk.store.read(all_agents)}
    if scope.agent not in agents:
        cause = f"There is no agent named {scope.agent}.{did_you_mean(scope.agent, agents)} Nothing was done."
        raise Refusal(Code.NOT_FOUND, cause, hint="`signoff agent list` shows them.")
    return [
        account
        for account in desk.accounts.values()
        if account.name in agents[scope.agent].accounts or await open_positions(desk, account, scope.agent)
    ]
