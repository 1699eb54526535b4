"""What an agent can look up: the catalogue of codes, and the three resources."""

from pydantic import Field

from signoff_server.core.records import MarketQuery
from signoff_server.tools.arguments import Arguments
from signoff_server.tools.outcomes import CODES
from signoff_server.tools.registry import Call, Resource, tool
from signoff_server.tools.results import Result
from signoff_server.tools.sphinx.markets import Markets, find_markets
from signoff_shared import VERSION
from signoff_shared.codes import Code, CodeKind
from signoff_shared.errors import Refusal
from signoff_shared.text import did_you_mean

_MOST_CATALOGUED_MARKETS = 200


class CodeArguments(Arguments):
    code: str = Field(max_length=200)


class Explanation(Result):
    code: str
    kind: CodeKind
    meaning: str
    action: str


def _explain(code: Code) -> Explanation:
    return Explanation(code=code.value, kind=code.kind, meaning=code.meaning, action=code.action)


@tool("Explain a code", "keyless")
async def explain_reject_code(call: Call, args: CodeArguments) -> Explanation:
    """What an error's `code` or an order's reject_reason means, and what to do next."""
    asked = args.code.strip().lower()
    if asked not in CODES:
        cause = f"Signoff has no such code.{did_you_mean(asked, CODES)}"
        raise Refusal(Code.NOT_FOUND, cause, hint="The resource sphx://reject-codes lists them all.")
    return _explain(CODES[asked])


class Catalogue(Result):
    codes: list[Explanation]


async def _codes(call: Call) -> Catalogue:
    return Catalogue(codes=[_explain(code) for code in Code])


async def _markets(call: Call) -> Markets:
    return await find_markets(call, MarketQuery(trading_only=False, limit=_MOST_CATALOGUED_MARKETS))


class Pointers(Result):
    server: str
    note: str
    documents: dict[str, str]


async def _pointers(call: Call) -> Pointers:
    return Pointers(
        server=f"Signoff {VERSION}",
        note="An agent has only these tools: there is no REST or WebSocket API for it. The documents are in "
        "Signoff's source, and tools/list has every schema.",
        documents={
            "docs/agents.md": "How to stage, place and wait, and how Signoff differs from Sphinx",
            "docs/tools.md": "Every tool, argument, result field and code",
        },
    )


RESOURCES = (
    Resource("sphx://reject-codes", "Codes", "Every code, with its meaning and the next step.", _codes),
    Resource(
        "sphx://markets",
        "Market catalogue",
        f"The first {_MOST_CATALOGUED_MARKETS} rows of list_markets with state all, and their cursor.",
        _markets,
    ),
    Resource("sphx://api", "Reference", "Where the full reference is.", _pointers),
)
