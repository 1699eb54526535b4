"""The daily summary: what each account and each owner has made since the last one."""

from datetime import datetime, time, timedelta

from signoff_server.alerts.notices import Notice, Topic, Words, amount, notice
from signoff_server.alerts.wording import account_words
from signoff_server.core.marks import NOTHING, UNBOUNDED, Bounds
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.queries.scoreboard import get_scoreboard
from signoff_server.store.scores import QUARTER_NS
from signoff_shared.api.scores import Score
from signoff_shared.clock import local, local_time, ns_of
from signoff_shared.text import trader_name


def last_due_ns(at: time, now_ns: int) -> int:
    """The latest moment, up to now, at which the local clock showed that time."""
    today = datetime.combine(local(now_ns).date(), at)
    due_ns = ns_of(today.astimezone())
    return due_ns if due_ns <= now_ns else ns_of((today - timedelta(days=1)).astimezone())


async def daily_summary(desk: Desk, since_ns: int) -> Notice:
    since_ns -= since_ns % QUARTER_NS  # as the scoreboard does
    board = await get_scoreboard(desk, since_ns)
    words: Words = [f"Since {local_time(since_ns, '%a %d %b %H:%M')}."]
    for account in desk.accounts.values():
        words += _about_account(account, [each for each in board.agents if each.account == account.name])
    return notice(Topic.SUMMARY, board.now_ns, *words)


def _about_account(account: Account, scores: list[Score]) -> Words:
    """Accounts are not added up, since one may be simulated and the next real."""
    net = sum(map(_net, scores), NOTHING).view().text(signed=True)
    equity = (account.snapshot.equity if account.snapshot else UNBOUNDED).view().text()
    words: Words = [
        f"\n{account_words(account.name, account.mode)}",
        amount(f": {net}, equity {equity}"),
        ".",
    ]
    if account.is_locked or account.problem:
        words.append(
            f" {'It is locked' if account.is_locked else 'Its venue is down'}, so this is not current."
        )
    for score in scores:
        counts = {"approved": score.approved, "rejected": score.rejected, "expired": score.expired}
        decided = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        if decided or score.net_usd != 0:
            words += [
                f"\n{trader_name(score.agent)}: ",
                amount(f"{score.net_range.text(signed=True)}, "),
                f"{decided or 'no requests'}.",
            ]
    return words


def _net(score: Score) -> Bounds:
    low, high = score.net_range.low_usd, score.net_range.high_usd
    return Bounds(UNBOUNDED.low if low is None else low, UNBOUNDED.high if high is None else high)
