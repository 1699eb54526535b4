"""`signoff mcp`: MCP on stdin and stdout, forwarded to the server's `/mcp`, each call in its own thread.

A desktop client starts one for each chat, so it imports little.
"""

import json
import logging
import os
import sys
import threading
import time
from contextlib import suppress
from typing import BinaryIO

from signoff_console.forwarding import Failure, Json, Server, own_version
from signoff_shared import VERSION
from signoff_shared.codes import Code
from signoff_shared.home import Home

log = logging.getLogger(__name__)  # with no handler it goes to stderr, which clients keep

WATCH_EVERY_S = 1
STATUS_TOOL = "signoff_status"

_HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_PING: Json = {"jsonrpc": "2.0", "id": 0, "method": "ping", "params": {}}
_PARSE_ERROR, _INVALID_REQUEST, _INTERNAL_ERROR = -32700, -32600, -32603


class Bridge:
    """Answers every request exactly once, with the server's reply or with why there is none.

    If the server cannot be used at start-up, a failed handshake would tell the agent nothing. So the bridge
    shakes hands itself and lists one tool that says what is wrong, until the real ones can be had.
    """

    def __init__(self, server: Server, output: BinaryIO) -> None:
        self._server = server
        self._output = output
        self._writing = threading.Lock()
        self._watching = threading.Lock()
        self._awaited: dict[threading.Thread, int | str] = {}  # the id that each thread is to answer
        self._is_standing_in = False

    def serve(self, lines: BinaryIO) -> None:
        for line in lines:
            if line.strip():
                self._take(line)
        for thread in list(self._awaited):
            thread.join()

    def _take(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            self._write({"id": None, **_error(_PARSE_ERROR, "That line is not JSON.")})
            return
        match message:
            case {"id": int(id_) | str(id_), "method": str()} if not isinstance(id_, bool) and isinstance(
                message.get("params") or {}, dict
            ):
                request = {**message, "params": message.get("params") or {}}
                thread = threading.Thread(target=self._answer, args=[request], daemon=True)
                self._awaited[thread] = id_
                thread.start()
            case {"method": "notifications/cancelled", "params": {"requestId": int(id_) | str(id_)}}:
                # Only the reply is dropped: an order may be placed already.
                for thread, awaited_id in self._awaited.copy().items():
                    if awaited_id == id_:
                        self._awaited.pop(thread, None)
            case dict() if "id" not in message or "method" not in message:
                pass  # the server keeps no session, so it has no use for notifications, and asks nothing
            case _:
                sent_id = message.get("id") if isinstance(message, dict) else None
                id_of_bad = sent_id if type(sent_id) in (int, str) else None
                self._write({"id": id_of_bad, **_error(_INVALID_REQUEST, "Send one request on each line.")})

    def _answer(self, request: Json) -> None:
        try:
            reply = self._forward(request)
        except Exception as error:
            failure = error if isinstance(error, Failure) else Failure.of(Code.INTERNAL_ERROR)
            log.warning(
                "%s: %s", failure.problem.get("correlation_id"), failure, exc_info=failure is not error
            )
            reply = self._explain(request, failure)
        if request["method"] == "initialize":
            self._server.agreed_version = reply.get("result", {}).get("protocolVersion")
        if threading.current_thread() in self._awaited:
            self._write({**reply, "id": request["id"]})
            self._awaited.pop(threading.current_thread(), None)

    def _forward(self, request: Json) -> Json:
        if request["method"] == "tools/call" and request["params"].get("name") == STATUS_TOOL:
            self._server.ask(_PING)
            text = "Signoff answers now. If its tools are not listed, ask the user to restart this client."
            return _tool_result(request, {"status": text}, is_error=False)
        reply = self._server.ask(request)
        if request["method"] == "tools/list":
            self._is_standing_in = False
        return reply

    def _explain(self, request: Json, failure: Failure) -> Json:
        method, notice = request["method"], f"Signoff's trading tools are unavailable. {failure}"
        if method == "tools/call":
            return _tool_result(request, failure.problem, is_error=True)
        if method == "ping":
            return {"result": {}}  # else the client would end a bridge that only waits for its server
        if method == "initialize":
            self._is_standing_in = True
            asked = request["params"].get("protocolVersion")
            return {
                "result": {
                    "protocolVersion": asked if asked in _HANDSHAKE_VERSIONS else _HANDSHAKE_VERSIONS[-1],
                    "capabilities": {"tools": {"listChanged": True}, "resources": {}},
                    "serverInfo": {"name": "signoff", "version": VERSION},
                    "instructions": f"While {STATUS_TOOL} is the only tool listed: {notice}",
                }
            }
        if method == "tools/list" and self._is_standing_in:
            if failure.is_outage:
                threading.Thread(target=self._watch_for_server, daemon=True).start()
            status = {
                "name": STATUS_TOOL,
                "description": f"{notice} Call this to check again.",
                "inputSchema": {"type": "object", "properties": {}},
                "annotations": {"readOnlyHint": True},
            }
            return {"result": {"tools": [status]}}
        return _error(_INTERNAL_ERROR, str(failure), data=failure.problem)

    def _watch_for_server(self) -> None:
        if not self._watching.acquire(blocking=False):
            return
        while self._is_standing_in:
            time.sleep(WATCH_EVERY_S)
            try:
                self._server.ask(_PING)
                break
            except Failure as failure:
                if not failure.is_outage:
                    break
        self._watching.release()
        self._write({"method": "notifications/tools/list_changed"})

    def _write(self, message: Json) -> None:
        with self._writing, suppress(BrokenPipeError):
            self._output.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self._output.flush()


def _error(code: int, message: str, **more: object) -> Json:
    return {"error": {"code": code, "message": message, **more}}


def _tool_result(request: Json, body: Json, *, is_error: bool) -> Json:
    content = [{"type": "text", "text": json.dumps(body)}]
    result = {"content": content, "structuredContent": body, "isError": is_error}
    return {"result": {**result, "resultType": "complete"} if own_version(request) else result}


def main() -> int:
    if sys.stdin.isatty():
        print("This is for an MCP client to run: `signoff agent add` prints its settings.", file=sys.stderr)
    token = os.environ.get("SIGNOFF_TOKEN", "").strip().removeprefix("Bearer ")
    wait_s = os.environ.get("SIGNOFF_WAIT_S", "").strip()
    try:
        Bridge(Server(Home.find().server_url, token, wait_s), sys.stdout.buffer).serve(sys.stdin.buffer)
    except KeyboardInterrupt:
        return 130
    return 0
