"""Answer a well-formed `tools/call` at once, and leave every other message to the MCP library.

With no sessions, such a call needs nothing of the library but its checks. Its own way builds a transport for
each request and copies the result four times, which costs more than most tools do.
"""

from dataclasses import dataclass
from typing import Any

import mcp_types as mcp
from mcp.server.streamable_http import check_accept_headers
from mcp.shared.inbound import InboundModernRoute, classify_inbound_request, find_duplicated_routing_header
from mcp_types.methods import validate_client_request
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from signoff_shared import VERSION

_JSON = "application/json"
_ORDINARY_PARAMS = {"name", "arguments", "_meta"}
# What a result carries from revision 2026-07-28.
_STAMP = {
    "resultType": "complete",
    "_meta": {mcp.SERVER_INFO_META_KEY: {"name": "signoff", "version": VERSION}},
}


@dataclass(frozen=True)
class DirectCall:
    id: int | str
    tool: str
    arguments: dict[str, Any]
    is_stamped: bool

    def response(self, body: BaseModel, is_error: bool) -> Response:
        text = body.model_dump_json()
        rest = {"content": [{"type": "text", "text": text}], "isError": is_error}
        after_brace = to_json(rest | _STAMP if self.is_stamped else rest)[1:]
        reply = b'{"jsonrpc":"2.0","id":%b,"result":{"structuredContent":%b,%b}'
        return Response(reply % (to_json(self.id), text.encode(), after_brace), media_type=_JSON)


def direct_call(request: Request, message: Any) -> DirectCall | None:
    """None if the library might answer it with anything but the tool's result."""
    match message:
        case {"jsonrpc": "2.0", "id": id_, "method": "tools/call", "params": dict(params), **others} if (
            type(id_) in (int, str) and not others and params.keys() <= _ORDINARY_PARAMS
        ):
            headers = request.headers
        case _:
            return None
    is_json = headers.get("content-type", "").partition(";")[0] == _JSON and check_accept_headers(request)[0]
    if request.method != "POST" or not is_json or find_duplicated_routing_header(headers.items()):
        return None
    version = headers.get("mcp-protocol-version", mcp.DEFAULT_NEGOTIATED_VERSION)
    is_stamped = version not in HANDSHAKE_PROTOCOL_VERSIONS
    if is_stamped and not isinstance(classify_inbound_request(message, headers=headers), InboundModernRoute):
        return None
    try:
        validate_client_request("tools/call", version, params)
    except ValidationError:
        return None
    return DirectCall(id_, params["name"], params.get("arguments") or {}, is_stamped)
