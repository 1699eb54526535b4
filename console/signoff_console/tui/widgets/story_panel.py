"""Explains the selected row: briefly on a narrow screen, and on a wide one with its request's whole story."""

from rich.text import Text

from signoff_console.tui.context import Context
from signoff_console.tui.draw import ticket
from signoff_console.tui.draw.lines import first_of, line
from signoff_console.tui.draw.story import draw_story
from signoff_console.tui.widgets.canvas import Draw, Panel
from signoff_console.tui.widgets.loader import Loader


class StoryPanel(Panel):
    def __init__(self, context: Context, brief: Draw, *, id: str) -> None:
        super().__init__("Selected", brief, id=id)
        self._feed = context.feed
        self._story = Loader(self, context.client.story, context.redraw, every_s=30)

    def follow(self, request_id: int | None) -> None:
        self._story.want(request_id if self.is_boxed else None, self._feed.seq)

    def body(self, width: int, height: int) -> list[Text]:
        if (story := self._story.value) is None:
            self.title = line(("Selected", "text.strong"))
            return super().body(width, height)
        self.title = ticket.title(story.request)
        return first_of(draw_story(story, self._feed.now_ns, width), height, "more lines")
