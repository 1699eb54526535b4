"""Dialogs that are only read: a whole ticket, a request's story, a journal entry, a new token, the help."""

from functools import partial

from rich.text import Text

from signoff_console.tui.context import Context
from signoff_console.tui.dialogs.base import Dialog
from signoff_console.tui.dialogs.guarded import ConfirmDialog
from signoff_console.tui.dialogs.market import market_offer
from signoff_console.tui.dialogs.reader import Reader
from signoff_console.tui.draw import ticket, words
from signoff_console.tui.draw.help import draw_help
from signoff_console.tui.draw.lines import BLANK, labelled, line, wrap
from signoff_console.tui.draw.story import draw_entry, draw_story
from signoff_console.tui.keys import Offer
from signoff_console.tui.widgets.loader import Loader
from signoff_shared.api.actions import AddAgent, RotateAgent
from signoff_shared.api.views import RequestView
from signoff_shared.errors import Refusal
from signoff_shared.journal import Entry


def _awaited(problem: Refusal | None, width: int) -> list[Text]:
    return wrap(line((words.refused(problem), "bad") if problem else ("Reading…", "muted")), width)


class TicketReader(Reader):
    def __init__(self, context: Context, request: RequestView) -> None:
        super().__init__(context)
        self._request = request
        self._ticket = Loader(self, context.client.ticket, context.redraw, every_s=2)

    def caption(self) -> Text:
        return ticket.title(self._request)

    def offers(self) -> list[Offer]:
        return [*super().offers(), market_offer(self, self._request)]

    def sync(self) -> None:
        feed, pending_id = self.context.feed, self._request.pending_id
        self._ticket.want(pending_id if feed.still_waits(pending_id) else None)
        self.body.is_greyed = not feed.is_live
        super().sync()

    def text(self, width: int) -> list[Text]:
        feed, pending_id = self.context.feed, self._request.pending_id
        if not feed.still_waits(pending_id):
            return wrap(line((words.fate(pending_id, feed.ended(pending_id)), "warn")), width)
        if self._ticket.value is None:
            return _awaited(self._ticket.problem, width)
        return ticket.draw_whole_ticket(self._ticket.value, feed.now_ns, width)


class StoryReader(Reader):
    def __init__(self, context: Context, pending_id: int) -> None:
        super().__init__(context, f"#{pending_id}")
        self._pending_id = pending_id
        self._story = Loader(self, context.client.story, context.redraw, every_s=10)

    def caption(self) -> Text:
        return ticket.title(self._story.value.request) if self._story.value else super().caption()

    def offers(self) -> list[Offer]:
        story = self._story.value
        return [*super().offers(), *([market_offer(self, story.request)] if story else [])]

    def sync(self) -> None:
        self._story.want(self._pending_id, self.context.feed.seq)
        self.body.is_greyed = not self.context.feed.is_live
        super().sync()

    def text(self, width: int) -> list[Text]:
        if self._story.value is None:
            return _awaited(self._story.problem, width)
        return draw_story(self._story.value, self.context.feed.now_ns, width)


class EntryReader(Reader):
    def __init__(self, context: Context, entry: Entry) -> None:
        super().__init__(context, f"Journal entry {entry.seq}")
        self._entry = entry

    def text(self, width: int) -> list[Text]:
        return draw_entry(self._entry, width)


class HelpReader(Reader):
    def __init__(self, context: Context, page: str) -> None:
        super().__init__(context, "Help")
        self._page = page

    def offers(self) -> list[Offer]:
        return [*super().offers(), Offer("help", self.close)]

    def text(self, width: int) -> list[Text]:
        welcome = [text for told in self.context.welcome.splitlines() for text in wrap(line(told), width)]
        return [*welcome, *[BLANK] * bool(welcome), *draw_help(self.context.keymap, self._page, width)]


class TokenDialog(Dialog):
    def __init__(self, context: Context, agent: str, token: str) -> None:
        super().__init__(context, f"The token of {agent}")
        self._token = token

    @classmethod
    async def follow(cls, asker: Dialog, action: AddAgent | RotateAgent) -> None:
        """Do what makes a token, and show it."""
        app, outcome = asker.app, await asker.context.act(action)
        asker.finish(outcome.message, "good")
        app.push_screen(cls(asker.context, action.name, outcome.token or ""))

    def draw_body(self, width: int, height: int) -> list[Text]:
        url = self.context.client.url
        ways = {
            "Over HTTP": f"{url}/mcp, with the header Authorization: Bearer TOKEN",
            "Over stdio": f"run `signoff mcp` with SIGNOFF_TOKEN=TOKEN and SIGNOFF_URL={url}",
        }
        return [
            BLANK,
            *wrap(line(("It is shown only this once.", "warn")), width),
            *wrap(line((self._token, "text.strong")), width),
            BLANK,
            *(text for label, way in ways.items() for text in labelled(label, line(way), width, 3, 12)),
        ]

    def offers(self) -> list[Offer]:
        return [Offer("confirm", self._copy, "copy"), *super().offers()]

    def _copy(self) -> None:
        self.app.copy_to_clipboard(self._token)
        self.tell("Sent to the clipboard, if your terminal allows that.", "muted")


class RotateDialog(ConfirmDialog):
    def __init__(self, context: Context, agent: str) -> None:
        self._rotation = RotateAgent(name=agent)
        effect = line("Its present token stops working at once. Its orders and limits stay.")
        super().__init__(
            context, f"Replace the token of {agent}", "replace", self._rotation, partial(wrap, effect)
        )

    def commit(self) -> None:
        self.perform(partial(TokenDialog.follow, self, self._rotation), "Replacing…")
