"""Write each toolset's reference from what a running server tells an MCP client: `make reference`."""

import asyncio
import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any

from mcp import Client
from mcp_types import TextResourceContents, Tool

from signoff_server.tools.endpoint import TOOLSETS
from signoff_server.tools.schemas import output_schema
from signoff_shared.api.actions import AddAgent
from signoff_shared.policy import AgentPolicy
from tests.support.rig import Rig
from tests.tools.connection import Connections
from tests.tools.parlayx.client import through_parlayx

DOCS = Path(__file__).parents[1] / "docs"
PAGES = {
    "plain": DOCS / "tools" / "plain.md",
    "sphinx": DOCS / "tools.md",
    "nord": DOCS / "tools" / "nord.md",
    "parlayx": DOCS / "tools" / "parlayx.md",
}

Schema = dict[str, Any]

INTRODUCTIONS = {
    "plain": """\
# Tool reference: plain

The `plain` toolset. [plain-tools.md](../plain-tools.md) explains the order flow and the units. A failed call
has `isError` and `{error, code, status, details, correlation_id, hint}`, with one of the
[codes](../tools.md#codes).""",
    "sphinx": """\
# Tool reference

The `sphinx` toolset on a paper account. [agents.md](agents.md) explains the order flow and the units. The
[`plain`](tools/plain.md), [`nord`](tools/nord.md) and [`parlayx`](tools/parlayx.md) toolsets have pages of
their own. A failed call has
`isError` and `{error, code, status, details, correlation_id, hint}`, with one of the [codes](#codes).""",
    "nord": """\
# Tool reference: nord

The `nord` toolset on a paper account. [nord-tools.md](../nord-tools.md) explains the order flow, the units
and the errors.""",
    "parlayx": """\
# Tool reference: parlayx

The `parlayx` toolset with an account on each exchange. [parlayx-tools.md](../parlayx-tools.md) explains the
order flow, the units and the errors. A failed call has `isError` and `{code, status, message}`.""",
}
CONVENTIONS = """\
`make reference` generates this page from a running server. A result comes both as JSON text and as
`structuredContent`. A field marked `?` is left out where it does not apply; `null` means none or unknown."""

BOUNDS = {
    "exclusiveMinimum": "> {}",
    "minimum": "≥ {}",
    "maximum": "≤ {}",
    "maxLength": "≤ {} characters",
    "maxItems": "≤ {} entries",
}


async def render(rig: Rig, connect: Connections, toolset: str) -> str:
    first, *more = rig.desk.accounts

    async def client_of(name: str, policy: AgentPolicy) -> Client:
        agent = AddAgent(
            name=f"{toolset}-{name}", account=first, more_accounts=more, toolset=toolset, policy=policy
        )
        return (await connect.with_token((await rig.act(agent)).token)).client

    trader = await client_of("trader", AgentPolicy())
    reader = await client_of("reader", AgentPolicy(read_only=True))
    tools = (await trader.list_tools()).tools
    needs = dict.fromkeys((tool.name for tool in tools), "a token that may trade")
    needs |= dict.fromkeys((tool.name for tool in (await reader.list_tools()).tools), "a token")
    needs |= {tool.name: "nothing" for tool in TOOLSETS[toolset].tools if tool.access == "keyless"}
    index = [(f"[{tool.name}](#{tool.name})", tool.title, needs[tool.name], _hints(tool)) for tool in tools]
    parts = [
        INTRODUCTIONS[toolset],
        CONVENTIONS,
        _table(("Tool", "Purpose", "Needs", "Hints"), index),
        "## Tools",
        *_sections(tools, toolset),
        *(await _resources(trader) if toolset == "sphinx" else []),
    ]
    return "\n\n".join(parts) + "\n"


async def _resources(client: Client) -> list[str]:
    resources = (await client.list_resources()).resources
    [catalogue] = (await client.read_resource("sphx://reject-codes")).contents
    if not isinstance(catalogue, TextResourceContents):
        raise TypeError("the catalogue of codes is not text")
    codes = [
        (f"`{each['code']}`", each["kind"], each["meaning"], each["action"])
        for each in json.loads(catalogue.text)["codes"]
    ]
    return [
        "## Resources",
        _table(("URI", "Holds"), [(f"`{each.uri}`", each.description) for each in resources]),
        "## Codes",
        _table(("Code", "Kind", "Meaning", "Next step"), codes),
    ]


def _hints(tool: Tool) -> str:
    hints = tool.annotations.model_dump() if tool.annotations else {}
    return ", ".join(name.removesuffix("_hint").replace("_", "-") for name, is_so in hints.items() if is_so)


def _sections(tools: list[Tool], toolset: str) -> Iterator[str]:
    first_seen: dict[str, str] = {}  # a shape that several tools share is spelt out once
    results = {tool.name: tool.result for tool in TOOLSETS[toolset].tools}
    for tool in tools:
        yield f"### {tool.name}"
        yield tool.description or ""
        if arguments := list(_arguments(tool.input_schema)):
            yield _table(("Argument", "Type", "Default", "Notes"), arguments)
        output = output_schema(results[tool.name])  # a client is sent only its outline
        definitions = output.pop("$defs", {})
        name, result = _resolve(output, definitions)
        if name in first_seen:
            yield f"The result is as {first_seen[name]}."
        else:
            first_seen[name] = f"for [{tool.name}](#{tool.name})"
            rows = list(_fields(result, "", definitions, tool.name, first_seen))
            yield _table(("Result field", "Type", "Notes"), rows)


def _arguments(schema: Schema, prefix: str = "") -> Iterator[tuple[str, ...]]:
    for name, rules in schema["properties"].items():
        bounds = [form.format(rules[key]) for key, form in BOUNDS.items() if key in rules]
        default = "required" if name in schema.get("required", []) else rules.get("default", "")
        kind = ", ".join([_type(rules, {}), *bounds])
        yield f"`{prefix}{name}`", kind, str(default), rules.get("description", "")
        if "properties" in (inner := rules.get("items", rules)):
            yield from _arguments(inner, prefix + name + ("[]." if "items" in rules else "."))


def _fields(
    shape: Schema, prefix: str, definitions: Schema, tool: str, first_seen: dict[str, str]
) -> Iterator[tuple[str, ...]]:
    for field, rules in shape["properties"].items():
        is_always_there = field in shape.get("required", [])
        path, notes = prefix + field, rules.get("description", "")
        value = rules.get("anyOf", [rules])[0]
        label = f"`{path}`" if is_always_there else f"`{path}`?"
        kind = _type(rules if is_always_there else value, definitions)
        name, inner = _resolve(value.get("items", value), definitions)
        if "properties" not in inner:
            yield label, kind, notes
        elif name in first_seen:
            yield label, kind, "; ".join(filter(None, [notes, f"as {first_seen[name]}"]))
        else:
            first_seen[name] = f"`{path}` of [{tool}](#{tool})"
            yield label, kind, notes
            yield from _fields(
                inner, path + ("[]." if "items" in value else "."), definitions, tool, first_seen
            )


def _resolve(rules: Schema, definitions: Schema) -> tuple[str, Schema]:
    """The shape, and a text that is equal for shapes that are equal all the way down."""
    shape = definitions.get(rules.get("$ref", "").rpartition("/")[2], rules)
    inner = re.findall(r'"\$ref": "([^"]+)"', text := json.dumps(shape))
    below = (_resolve({"$ref": ref}, definitions)[0] for ref in inner if not ref.endswith("JsonValue"))
    return re.sub(r'"\$ref": "[^"]+"', "", text) + "".join(below), shape


def _type(rules: Schema, definitions: Schema) -> str:
    rules = _resolve(rules, definitions)[1]
    if "anyOf" in rules:
        return " or ".join(dict.fromkeys(_type(each, definitions) for each in rules["anyOf"]))
    if words := rules.get("enum", [rules["const"]] if "const" in rules else []):
        return " / ".join(word if isinstance(word, str) else json.dumps(word) for word in words)
    kind = rules.get("type", "any")
    return "list" if kind == "array" else str(kind)


def _table(heads: Sequence[str], rows: Sequence[Sequence[str | None]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join(
        "| " + " | ".join((cell or "").replace("|", r"\|") for cell in line) + " |" for line in lines
    )


async def generate() -> dict[Path, str]:
    pages = {}
    with tempfile.TemporaryDirectory() as folder:
        for serving, toolsets in (
            (Rig(Path(folder, "paper")), ["plain", "sphinx", "nord"]),
            (through_parlayx(Path(folder, "parlayx")), ["parlayx"]),
        ):
            async with serving as rig, aclosing(Connections(rig)) as connect:
                pages |= {PAGES[toolset]: await render(rig, connect, toolset) for toolset in toolsets}
    return pages


if __name__ == "__main__":
    for page, text in asyncio.run(generate()).items():
        page.parent.mkdir(exist_ok=True)
        page.write_text(text, encoding="utf-8")
