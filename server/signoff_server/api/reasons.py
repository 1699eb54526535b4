"""An action that stops something is read whatever its reason holds."""

import json
import re
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from signoff_shared.api.actions import MOST_REASON_CHARS, AnyAction, Stopping
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, explain_invalid

_ACTION: TypeAdapter[AnyAction] = TypeAdapter(AnyAction)
# A character takes up to four bytes, so what is kept is still too long for any action that does not clip it.
_LONG_REASON = re.compile(
    rb'("reason"\s*:\s*"(?:[^"\\]|\\u[0-9a-fA-F]{4}|\\[^u]){%d})(?:[^"\\]|\\.)*+'
    % (4 * MOST_REASON_CHARS + 4),
    re.DOTALL,
)


def with_shorter_reason(body: bytes) -> bytes:
    """The start of a body, less the end of a reason that would be cut anyway."""
    return _LONG_REASON.sub(rb"\1", body, count=1)


def read_action(body: bytes) -> AnyAction:
    try:
        return _ACTION.validate_json(body)
    except ValidationError as error:
        with suppress(ValueError):  # raw control characters, half a surrogate pair, or bytes of no text
            action = _ACTION.validate_python(json.loads(body.decode(errors="replace"), strict=False))
            if isinstance(action, Stopping):
                return action
        raise Refusal(Code.INVALID_ARGUMENT, explain_invalid(error.errors())) from None
