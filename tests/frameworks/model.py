"""A scripted model behind OpenAI's and Gemini's HTTP APIs, so that a framework runs unchanged with no key."""

import json
from itertools import count

from starlette.requests import Request
from starlette.responses import JSONResponse


def plain_trader(results):
    """The next call, or the last words. It asks for waits far longer than some clients allow."""
    match results:
        case []:
            return "find_markets", {"query": "the Fed cut"}
        case [*_, {"markets": [market, *_]}]:
            return "preview_order", {"symbol": market["symbol"], "action": "BUY", "amount_usd": "$20"}
        case [*_, {"confirm_token": token}]:
            return "place_order", {"confirm_token": token, "rationale": "The user asked for it."}
        case [*_, {"status": "pending_approval" | "unknown", "pending_id": pending_id}]:
            return "get_request", {"pending_id": pending_id, "wait_s": 50}
        case [*_, {"status": status, "filled_count": filled, "operator_note": note}]:
            return f"It is {status}: {filled}. {note}"
    return f"Lost at {results[-1]}"


def sphinx_trader(results):
    """Its first wait is too long for the client, and it then does as `next_step` says."""
    order = {"instrument_id": 1, "side": "yes", "action": "buy", "count": 31, "price_pips": 6300}
    match results:
        case []:
            return "stage_order", order
        case [{"confirm_token": token}]:
            return "place_order", order | {"confirm_token": token}
        case [_, {"status": "pending_approval"}]:
            return "get_request", {"pending_id": 1, "wait_s": 50}
        case [_, _, {"pending_id": _}]:
            return "The first wait did not time out."
        case [*_, {"status": "accepted_fully_filled", "filled_count": filled, "operator_note": note}]:
            return f"It is filled: {filled}. {note}"
    return ("get_request", {"pending_id": 1, "wait_s": 4}) if len(results) < 8 else f"Lost at {results[-1]}"


def nord_trader(results):
    match results:
        case []:
            return "nord_list_markets", {"search": "SOL"}
        case [{"data": {"items": [market]}}]:
            order = {"side": "buy", "type": "market", "quoteNotional": "20", "slippageBps": 50}
            return "nord_place_order", {"requestId": "a", "order": order | {"marketId": market["marketId"]}}
        case [*_, {"data": {"state": "prepared" | "submitting"}}]:
            return "nord_get_request", {"requestId": "a", "waitSeconds": 2}
        case [*_, {"data": {"result": {"filledBaseSize": filled}, "approval": {"operatorNote": note}}}]:
            return f"It is filled: {filled}. {note}"
    return f"Lost at {results[-1]}"


def body_of(result):
    """A tool's own answer, from whichever wrapping the framework shows a model. A failure stays as it is."""
    match result:
        case str() if result.startswith(("{", "[")):
            try:
                return body_of(json.loads(result))
            except ValueError:
                return result
        case [only] | {"content": [only]} | {"text": only}:
            return body_of(only)
    return result


class ScriptedModel:
    def __init__(self):
        self.script, self.calls, self._ids = plain_trader, [], count(1)

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        apis = {"/responses": self._responses, "/completions": self._chat, ":generateContent": self._gemini}
        [answer] = [answer for end, answer in apis.items() if request.url.path.endswith(end)]
        await JSONResponse(answer(await request.json(), f"call_{next(self._ids)}"))(scope, receive, send)

    def _next(self, results, offered):
        """The tool's name and arguments, or None and the last words."""
        step = self.script([body_of(result) for result in results])
        if isinstance(step, str):
            return None, step
        assert step[0] in offered, offered
        self.calls.append(step[0])
        return step

    def _responses(self, asked, id_):
        results = [each["output"] for each in asked["input"] if each.get("type") == "function_call_output"]
        name, said = self._next(results, [tool["name"] for tool in asked["tools"]])
        if name:
            item = {"type": "function_call", "call_id": id_, "name": name, "arguments": json.dumps(said)}
        else:
            text = {"type": "output_text", "text": said, "annotations": []}
            item = {"type": "message", "role": "assistant", "content": [text]}
        done = {"id": id_, "status": "completed"}
        return done | {
            "object": "response",
            "created_at": 1,
            "model": asked["model"],
            "output": [item | done],
        }

    def _chat(self, asked, id_):
        results = [each["content"] for each in asked["messages"] if each["role"] == "tool"]
        name, said = self._next(results, [tool["function"]["name"] for tool in asked["tools"]])
        call = {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(said)}}
        message = {"role": "assistant"} | ({"tool_calls": [call]} if name else {"content": said})
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if name else "stop"}
        return {
            "id": id_,
            "object": "chat.completion",
            "created": 1,
            "model": asked["model"],
            "choices": [choice],
        }

    def _gemini(self, asked, _):
        parts = [part for content in asked["contents"] for part in content["parts"]]
        results = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        offered = [each["name"] for tool in asked["tools"] for each in tool["functionDeclarations"]]
        name, said = self._next(results, offered)
        part = {"functionCall": {"name": name, "args": said}} if name else {"text": said}
        return {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
