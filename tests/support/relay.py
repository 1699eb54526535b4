import asyncio


class Relay:
    """Stands between a client and the server, as an SSH tunnel does. It can change and lose things."""

    def __init__(self, rig):
        self.server_port = int(rig.url.rpartition(":")[2])
        self.connections, self.heard, self.answered = 0, b"", b""
        self.loses_replies = False
        self.change = self.change_reply = lambda chunk: chunk

    async def __aenter__(self):
        self._listener = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._listener.close()

    async def _relay(self, from_client, to_client):
        self.connections += 1
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self.server_port)

        async def pass_calls():
            while chunk := await from_client.read(65536):
                self.heard += chunk
                to_server.write(self.change(chunk))
            to_server.close()

        async def pass_replies():
            while (chunk := await from_server.read(65536)) and not self.loses_replies:
                self.answered += chunk
                to_client.write(self.change_reply(chunk))
            to_client.close()

        await asyncio.gather(pass_calls(), pass_replies())
