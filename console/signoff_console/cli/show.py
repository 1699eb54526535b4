"""`signoff show`: one request's ticket and story."""

from signoff_console.cli.arguments import AsJson, RequestId
from signoff_console.cli.connection import as_operator
from signoff_console.cli.output import WARNING, facts, heading, print_json, say, table
from signoff_console.cli.ticket import show_rationale, show_request, show_ticket
from signoff_shared import story as wording
from signoff_shared.api.sentences import read
from signoff_shared.api.views import Story
from signoff_shared.clock import local_time
from signoff_shared.errors import Refusal
from signoff_shared.money import usd
from signoff_shared.orders import State


def show(pending_id: RequestId, as_json: AsJson = False) -> None:
    """Show a request's ticket and its story, whatever became of it."""
    ticket = problem = None
    with as_operator() as connection:
        story = connection.wait(connection.api.story(pending_id))
        if story.request.state is State.PENDING:
            try:
                ticket = connection.wait(connection.api.ticket(pending_id))
            except Refusal as refusal:
                problem = f"Its ticket cannot be read. {refusal.cause}"
    if as_json:
        print_json(dict(story) | {"ticket": ticket})
    elif ticket:
        show_ticket(ticket)
        if ticket.blocker:
            say(ticket.blocker.error, WARNING, lead="Blocked: ")
        _show_steps(story)
    else:
        show_request(story.request)
        say()
        for fact in (*wording.signed_facts(story), *wording.story_facts(story)):
            facts({f"{fact.label:10}": read(fact.sentence, story.now_ns)})
        _show_steps(story)
        _show_fills(story)
        say()
        show_rationale(story.request, most_chars=2000)
    if problem:
        say(problem, WARNING, aside=True)


def _show_steps(story: Story) -> None:
    heading("Journal")
    width = max((len(wording.step(entry)) for entry in story.entries), default=0)
    for entry in story.entries:
        lead = f"  {_moment(entry.at_ns)}  {wording.step(entry):{width}}  "
        say(f"{entry.summary}  ({entry.actor})", lead=lead)


def _show_fills(story: Story) -> None:
    if not story.fills:
        return
    heading("Fills")
    rows = (
        [
            _moment(fill.at_ns),
            read(wording.fill_trade(fill), 0),
            usd(fill.fee_usd),
            usd(fill.realised_usd, signed=True),
            wording.fill_kind(fill).text,
        ]
        for fill in story.fills
    )
    table(["at", "fill", ">fee", ">realised", "as"], rows)
    if any(fill.tag == "reversal" for fill in story.fills):
        say(wording.REVERSAL, WARNING)


def _moment(at_ns: int) -> str:
    return local_time(at_ns, "%b %d %H:%M:%S")
