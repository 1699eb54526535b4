"""The one way to say no: a code, the cause, the figures and a next step."""

from collections.abc import Awaitable, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, JsonValue

from signoff_shared.codes import Code
from signoff_shared.model import View
from signoff_shared.text import clip, did_you_mean

T = TypeVar("T")
_MOST_KEYS_LISTED = 20


class Problem(View):
    """A refusal on the wire, alike for agents and operators."""

    error: str
    code: str
    status: int
    details: dict[str, JsonValue]
    correlation_id: str
    hint: str


class Refusal(Exception):
    """Something was not done. `details` keys carry their unit; those ending in `_usd` are decimal strings."""

    def __init__(
        self, code: Code, cause: str | None = None, *, hint: str | None = None, **details: JsonValue
    ) -> None:
        self.code = code
        self.cause = cause or code.meaning
        self.hint = hint or code.action
        self.details = details
        super().__init__(self.cause)

    def problem(self, correlation_id: str = "") -> Problem:
        return Problem(
            error=self.cause,
            code=self.code.value,
            status=self.code.status,
            details=self.details,
            correlation_id=correlation_id,
            hint=self.hint,
        )

    @classmethod
    def from_problem(cls, problem: Problem) -> "Refusal":
        code = next((code for code in Code if code == problem.code), Code.INTERNAL_ERROR)
        refusal = cls(code, problem.error, hint=problem.hint)
        refusal.details = problem.details
        return refusal


async def or_none(call: Awaitable[T]) -> T | None:
    """For data that a caller can say is missing."""
    try:
        return await call
    except Refusal:
        return None


async def or_refusal(call: Awaitable[T]) -> T | Refusal:
    """For a caller that goes on, and says why something is missing."""
    try:
        return await call
    except Refusal as refusal:
        return refusal


def explain_invalid(errors: Sequence[Mapping[str, Any]], *models: type[BaseModel]) -> str:
    """Pydantic's errors as sentences that name each key. Values are left out: they may be secrets."""
    schemas = [model.model_json_schema() for model in models]
    parts = [part for schema in schemas for part in (schema, *schema.get("$defs", {}).values())]
    known = {key for part in parts for key in part.get("properties", ())}
    sentences = []
    for error in errors[:5]:
        key = clip(".".join(str(part) for part in error["loc"] if part != "[key]"), 100)
        if error["type"] == "extra_forbidden":
            name = str(error["loc"][-1])
            advice = " It belongs in another place." if name in known else did_you_mean(name, known)
            if not advice and 0 < len(known) <= _MOST_KEYS_LISTED:
                advice = f" The keys are: {', '.join(sorted(known))}."
            sentences.append(f"{key} is not a known key.{advice}")
        elif error["type"] == "missing":
            sentences.append(f"{key} is missing.")
        elif error["type"] == "string_pattern_mismatch" and "A-Za-z" in error["msg"]:
            sentences.append(f"{key}: a name is up to 32 letters, digits, dots, dashes and underscores.")
        else:
            cause = clip(error["msg"].removeprefix("Value error, "), 300)
            sentences.append(f"{key}: {cause}." if key else f"{cause}.")
    return " ".join(sentences)
