"""Lines of text. Every string enters through `line`, which parses no markup and spells out control codes."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.console import Console
from rich.text import Span, Text

from signoff_shared.api.sentences import Sentence
from signoff_shared.text import clip

Part = str | tuple[str, str] | Text  # a tuple is text and its role in the theme

LABEL_WIDTH = 11
_WRAPPER = Console()
_FIGURE = re.compile(r"(?<![^\s(→])[-+~]?\$?\d+(?:[,.]\d+)*[KMBT]?")


def line(*parts: Part, most_chars: int = 1000) -> Text:
    plain = ""
    spans: list[Span] = []
    for part in parts:
        start = len(plain)
        if isinstance(part, Text):
            plain += part.plain
            spans += [span.move(start) for span in part.spans] if start else part.spans
        elif isinstance(part, str):
            plain += clip(part, most_chars)
        elif part[0]:
            plain += clip(part[0], most_chars)
            spans.append(Span(start, len(plain), part[1]))
    return Text(plain, end="", spans=spans)


BLANK = line()


def worded(sentence: Sentence, now_ns: int = 0, role: str = "") -> Text:
    """The server's words. `role` is for those that have none of their own."""
    parts = [(each.read(now_ns), role if each.role == "text" else each.role) for each in sentence]
    return line(*(part if part[1] else part[0] for part in parts))


def dotted(parts: Iterable[Part]) -> Text:
    return line((" · ", "muted")).join(text for text in map(line, parts) if text)


def fit(text: Text, width: int, *, right: bool = False) -> Text:
    """Exactly `width` cells. What is cut ends in an ellipsis, and a figure is never cut in two."""
    if width <= 0:
        return BLANK
    if (spare := width - text.cell_len) >= 0:
        return line(" " * spare, text) if right else line(text, " " * spare)
    fitted = text.copy()
    fitted.truncate(width, overflow="ellipsis")
    kept = len(fitted.plain) - 1
    figures = _FIGURE.finditer(text.plain, max(kept - 40, 0), kept + 40)
    if cut := next((each for each in figures if each.start() < kept < each.end()), None):
        return fit(line(text[: cut.start()], "…"), width, right=right)
    return fitted


def spread(left: Text, right: Text, width: int) -> Text:
    """Both ends of one line. `right` is left out if there is no room for it."""
    spare = width - left.cell_len - right.cell_len
    return line(left, " " * spare, right) if spare > 0 else fit(left, width)


def wrap(
    text: Text, width: int, most_lines: int = 10_000, lead: Text = BLANK, hang: Text = BLANK
) -> list[Text]:
    """`lead` begins the first line, and `hang`, or else an indent, each further one."""
    room = max(width - lead.cell_len, 2)
    pieces = [text] if text.cell_len <= room else list(text.wrap(_WRAPPER, room))
    if len(pieces) > most_lines:
        pieces[most_lines - 1 :] = [fit(line(pieces[most_lines - 1], " " * room, "…"), room)]
    hang = hang or line(" " * lead.cell_len)
    return [line(hang if index else lead, piece) for index, piece in enumerate(pieces)]


def labelled(
    label: str, text: Text, width: int, most_lines: int = 1, label_width: int = LABEL_WIDTH
) -> list[Text]:
    return wrap(text, width, most_lines, fit(line((label, "muted")), label_width))


def beside(left: Sequence[Text], left_width: int, right: Sequence[Text]) -> list[Text]:
    return [line(fit(one, left_width), other) for one, other in zip_longest(left, right, fillvalue=BLANK)]


def first_of(lines: list[Text], height: int, noun: str = "more") -> list[Text]:
    """As many as fit, saying how many do not."""
    if len(lines) <= height or height < 2:
        return lines[: max(height, 0)]
    return [*lines[: height - 1], line((f"and {len(lines) - height + 1:,} {noun}", "muted"))]


def centred(paragraphs: Sequence[Text], width: int, height: int) -> list[Text]:
    lines = [piece for paragraph in paragraphs for piece in wrap(paragraph, width)]
    indented = [line(" " * ((width - text.cell_len) // 2), text) for text in lines]
    return [BLANK] * ((height - len(lines)) // 2) + indented


def heading(title: Text, note: Text, width: int, role: str = "rule", ends: str = "──") -> Text:
    """A rule with a title at its left and, if there is room, a note at its right."""
    left = line((f"{ends[0]}─", role), title and line(" ", fit(title, min(title.cell_len, width - 6)), " "))
    right = line(note and line(" ", note, " "), (f"─{ends[1]}", role))
    if left.cell_len + right.cell_len > width:
        right = line((f"─{ends[1]}", role))
    return line(left, ("─" * (width - left.cell_len - right.cell_len), role), right)
