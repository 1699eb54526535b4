"""Words what is wrong on a desk, once for every client. Each alert stands until its cause is gone."""

from collections import defaultdict
from collections.abc import Iterator

from signoff_shared.api.sentences import Phrase, Sentence, sentence
from signoff_shared.api.views import AccountView, Alert, HaltView, Overview, StopState
from signoff_shared.orders import State
from signoff_shared.text import clip, counted


def open_alerts(overview: Overview, unconfirmed: dict[int, str | None]) -> Iterator[Alert]:
    """The most urgent first. `unconfirmed` has each order that is being canceled, and why it is not yet."""
    if locked := ", ".join(account.name for account in overview.accounts if account.locked):
        yield _alert("LOCKED", f"No order on {locked} is sent or canceled until it is unlocked.")
    if unconfirmed:
        orders = f"{counted(len(unconfirmed), 'order')} may still fill ({_some([*map(str, unconfirmed)])})."
        causes = [_quote(f" {why}") for why in dict.fromkeys(unconfirmed.values()) if why]
        yield _alert("NOT CANCELED", f"{orders} Retrying.", *causes[:3])
    if unknown := [f"#{each.pending_id}" for each in overview.in_flight if each.state is State.UNKNOWN]:
        yield _alert("UNKNOWN", f"{_some(unknown)} may have been placed. Asking the venue.")
    if overview.store_problem:
        yield _alert("STORE", overview.store_problem)
    if failed := _stops(overview, "failed"):
        yield _alert("STOP FAILED", *_listed(failed))
    if left := [f"{each.name}. {left}" for each in overview.accounts for left in each.flattening]:
        yield _alert("FLATTENING", _quote(" ".join(left)))
    if halts := [_halt(halt) for halt in overview.halts if halt.level == "halted"]:
        yield _alert("HALTED", *_listed(halts))
    if halts := [_halt(halt) for halt in overview.halts if halt.level == "reduce_only"]:
        yield _warning("REDUCE-ONLY", *_listed(halts))
    if unprotected := _stops(overview, "suspended", "unwatched"):
        yield _warning("UNPROTECTED", *_listed(unprotected))
    fired = [agent.name for agent in overview.agents if agent.deadman.tripped and not agent.revoked]
    if left := [f"{name} left open {', '.join(held)}" for name in fired if (held := overview.held_by(name))]:
        clears = "This clears when the agent arms its dead-man again, or holds nothing."
        yield _warning("DEAD-MAN FIRED", f"{'; '.join(left)}. {clears}")
    if down := [_outage(account) for account in overview.accounts if account.problem and not account.locked]:
        yield _warning("VENUE DOWN", *_listed(down))
    if unexplained := [f"{each.name}: {text}" for each in overview.accounts for text in each.differences]:
        yield _warning("UNEXPLAINED", " ".join(unexplained))


def _stops(overview: Overview, *states: StopState) -> list[Sentence]:
    """The positions whose stops are in those states, by the reason."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for held in overview.positions:
        for stop in held.stops:
            if stop.state in states:
                count = held.instrument.holding(held.side, stop.count.copy_sign(held.count))
                of = " of" * (held.instrument.kind == "spot")
                by_reason[stop.why].append(f"{count}{of} {clip(held.instrument.symbol, 40)}")
    return [sentence(f"{_some(names)}: ", _quote(why)) for why, names in by_reason.items()]


def _alert(label: str, *parts: str | Phrase) -> Alert:
    return Alert(label=label, role="bad", sentence=sentence(*parts))


def _warning(label: str, *parts: str | Phrase) -> Alert:
    return Alert(label=label, role="warn", sentence=sentence(*parts))


def _quote(text: str) -> Phrase:
    return Phrase(clip(text, 300), "quote")


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + "…" * (len(names) > 5)


def _listed(items: list[Sentence]) -> Sentence:
    return [phrase for item in items for phrase in (Phrase("; "), *item)][1:]


def _halt(halt: HaltView) -> Sentence:
    who = f"{halt.scope.label}, by {halt.by.removeprefix('operator:')}"
    return sentence(f"{who}: ", _quote(halt.reason)) if halt.reason else sentence(who)


def _outage(account: AccountView) -> Sentence:
    age = Phrase(f"{account.name}, last read ", since_ns=account.as_of_ns)
    return sentence(age, "never: " if account.as_of_ns is None else " ago: ", _quote(account.problem or ""))
