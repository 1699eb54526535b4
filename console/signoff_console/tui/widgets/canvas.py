"""A widget that is a function from its size to lines. Only the lines that changed are painted again."""

from collections.abc import Callable
from functools import lru_cache

from rich.console import Console
from rich.style import Style
from rich.text import Span, Text
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from signoff_console.tui.draw.lines import BLANK, fit, heading, line
from signoff_console.tui.theme import ink

WIDE_COLUMNS = 140

Draw = Callable[[int, int], list[Text]]


class Canvas(Widget):
    """With `height: auto`, it is as tall as what it draws."""

    ALLOW_SELECT = False

    def __init__(self, draw: Draw | None = None, *, id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.is_greyed = False
        self._draw = draw
        self._lines: list[Text] = []
        self._width = 0
        self._base = Style.null()
        self._drawn_for: tuple[Size, Console] | None = None

    def draw(self, width: int, height: int) -> list[Text]:
        return self._draw(width, height) if self._draw else []

    def redraw(self) -> None:
        old, was_drawn_for = self._lines, self._drawn_for
        self._compute()
        if len(old) != len(self._lines) and self.styles.is_auto_height:
            self.refresh(layout=True)
        elif was_drawn_for != self._drawn_for or len(old) != len(self._lines):
            self.refresh()
        elif changed := [y for y, text in enumerate(self._lines) if text != old[y]]:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.draw(width, viewport.height))

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_for != (self.size, self._ink):
            self._compute()
        self._base = self.rich_style + self._ink.get_style("text")
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        text = self._lines[y] if y < len(self._lines) else BLANK
        return _strip(text.plain, tuple(text.spans), self._width, self._ink, self._base)

    @property
    def _ink(self) -> Console:
        return ink(self.app.theme, greyed=self.is_greyed)

    def _compute(self) -> None:
        size, is_auto = self.size, self.styles.is_auto_height
        self._width = width = size.width or (self.app.size.width if is_auto else 0)
        self._lines = self.draw(width, self.app.size.height if is_auto else size.height) if width else []
        self._drawn_for = size, self._ink


@lru_cache(maxsize=1000)
def _strip(plain: str, spans: tuple[Span, ...], width: int, colours: Console, base: Style) -> Strip:
    """Most lines of a frame were in an earlier one."""
    return Strip(fit(Text(plain, spans=list(spans), end=""), width).render(colours)).apply_style(base)


class Panel(Canvas):
    """A canvas in a titled box, or on a cramped screen under a titled rule."""

    def __init__(self, name: str, body: Draw | None = None, *, id: str, always_boxed: bool = False) -> None:
        super().__init__(id=id)
        self.title, self.note = line((name, "text.strong")), BLANK
        self.footnote = BLANK  # only a box has room for it
        self._body, self._always_boxed = body, always_boxed

    @property
    def is_boxed(self) -> bool:
        return self._always_boxed or self.app.size.width >= WIDE_COLUMNS

    @property
    def frame_role(self) -> str:
        return "rule"

    def body(self, width: int, height: int) -> list[Text]:
        """May set `title`, `note` and `footnote`, which are drawn after it."""
        return self._body(width, height) if self._body else []

    def draw(self, width: int, height: int) -> list[Text]:
        inner_width, inner_height = (width - 4, height - 2) if self.is_boxed else (width - 2, height - 1)
        if inner_width < 8 or inner_height < 1:
            return []
        body = self.body(inner_width, inner_height)[:inner_height]
        role = self.frame_role
        if not self.is_boxed:
            return [
                heading(self.title, self.note, width, role),
                *(line(" ", fit(t, inner_width)) for t in body),
            ]
        if not self.styles.is_auto_height:
            body += [BLANK] * (inner_height - len(body))
        return [
            heading(self.title, self.note, width, role, "╭╮"),
            *(line(("│ ", role), fit(text, inner_width), (" │", role)) for text in body),
            heading(self.footnote, BLANK, width, role, "╰╯"),
        ]
