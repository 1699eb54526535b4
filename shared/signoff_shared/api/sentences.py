"""Sentences that the server words, and that a client only lays out. They are plain text, never markup."""

from decimal import Decimal
from typing import Literal, NamedTuple

from signoff_shared.clock import span
from signoff_shared.model import View
from signoff_shared.money import usd

# A client chooses how each looks. "quote" is the text of an agent, an operator or a venue.
Role = Literal[
    "text", "text.strong", "muted", "accent", "good", "good.strong", "warn", "bad", "bad.strong", "quote"
]


class Phrase(NamedTuple):
    text: str
    role: Role = "text"
    since_ns: int | None = None  # if set, the time since then follows the text, and grows on the screen
    until_ns: int | None = None  # likewise, the time until then

    def read(self, now_ns: int) -> str:
        if self.since_ns is not None:
            return self.text + span(now_ns - self.since_ns)
        return self.text if self.until_ns is None else self.text + span(self.until_ns - now_ns)


Sentence = list[Phrase]
DOT, ARROW = Phrase(" · ", "muted"), Phrase(" → ", "muted")


class Fact(View):
    label: str
    sentence: Sentence
    is_minor: bool = False  # it says nothing unusual, and is the first to be left out of a small panel


def sentence(*parts: str | Phrase) -> Sentence:
    return [Phrase(part) if isinstance(part, str) else part for part in parts if part]


def fact(label: str, *parts: str | Phrase, is_minor: bool = False) -> Fact:
    return Fact(label=label, sentence=sentence(*parts), is_minor=is_minor)


def read(phrases: Sentence, now_ns: int) -> str:
    return "".join(phrase.read(now_ns) for phrase in phrases)


def profit(amount_usd: Decimal | None) -> Phrase:
    return Phrase(
        usd(amount_usd, signed=True), "muted" if not amount_usd else "good" if amount_usd > 0 else "bad"
    )
