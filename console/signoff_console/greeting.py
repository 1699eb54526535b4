"""The operator client's transport without TLS. Each connection greets the server before it carries a call.

Whatever takes the port later can only be reached on a new connection, and so is greeted too.
"""

import httpcore
import httpx

from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.greeting import HEADER, MASKED_HEADER, PATH, Unproven, Visitor

KEEP_ALIVE_S = 30  # the server keeps a connection for longer, so that none is used as it closes
_OPERATOR_HINT = "Check that SIGNOFF_HOME and SIGNOFF_URL agree, or run `signoff operator recover`."


class GreetingTransport(httpx.AsyncHTTPTransport):
    def __init__(self, url: str, token: str) -> None:
        class Pool(httpcore.AsyncConnectionPool):
            def create_connection(self, origin: httpcore.Origin) -> httpcore.AsyncConnectionInterface:
                return _Connection(origin, url, Visitor(token))

        self._pool = Pool(max_connections=100)  # httpx has no argument for a pool


class _Connection(httpcore.AsyncHTTPConnection):
    def __init__(self, origin: httpcore.Origin, url: str, visitor: Visitor) -> None:
        super().__init__(origin, keepalive_expiry=KEEP_ALIVE_S)
        self._url, self._visitor = url, visitor

    async def handle_async_request(self, request: httpcore.Request) -> httpcore.Response:
        target = (
            request.url.target.removeprefix(httpx.URL(self._url).raw_path.rstrip(b"/")).decode().rstrip("?")
        )
        if target == "/healthz":  # it needs no token, and tells `doctor` of a server of another version
            return await super().handle_async_request(request)
        if not self._visitor.knows_server:
            await self._greet(request)
        assert isinstance(request.stream, httpx.ByteStream)
        call, authorization, body = self._visitor.prepare(
            request.method.decode(), target, b"".join(request.stream)
        )
        headers = [*request.headers, (b"Authorization", authorization.encode())]
        response = await super().handle_async_request(
            httpcore.Request(
                request.method, request.url, headers=headers, content=body, extensions=request.extensions
            )
        )
        if MASKED_HEADER not in httpx.Headers(response.headers):
            return response
        try:
            content = httpx.ByteStream(call.mask_reply(await response.aread()))
        finally:
            await response.aclose()
        return httpcore.Response(response.status, headers=response.headers, content=content)

    async def _greet(self, request: httpcore.Request) -> None:
        url = httpx.URL(self._url + PATH)
        headers = {"Host": url.netloc.decode(), HEADER: self._visitor.challenge}
        greeting = httpcore.Request(
            "GET", str(url), headers=[*headers.items()], extensions=request.extensions
        )
        try:
            response = await super().handle_async_request(greeting)
            try:
                self._visitor.check(
                    self._url, response.status, httpx.Headers(response.headers).get(HEADER, "")
                )
                await response.aread()
            finally:
                await response.aclose()  # unread, it takes its connection with it
        except Unproven as unproven:
            hint = _OPERATOR_HINT if unproven.code is Code.CREDENTIAL_INVALID else unproven.hint
            raise Refusal(unproven.code, unproven.cause, hint=hint) from None
        except (httpcore.NetworkError, httpcore.TimeoutException, httpcore.ProtocolError) as error:
            raise httpcore.ConnectError(error) from error  # which says that the call has not left
        if not self.is_available():  # else the pool would try again for ever
            raise httpcore.ConnectError("The connection was closed after its greeting.")
