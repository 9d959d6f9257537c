"""The HTTP server in this process on a real loopback port, and a raw client of either protocol era."""

import asyncio
import json
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import count
from urllib.parse import urlsplit

import httpx2

from perplexity_agent.server.connections import Bounds
from perplexity_agent.server.http import listening
from perplexity_agent.server.tokens import TokenFile
from tests.support.process import HELLO

LEGACY, MODERN = ERAS = ("2025-11-25", "2026-07-28")
JSON_RPC = {"accept": "application/json, text/event-stream", "content-type": "application/json"}


def records(path, event=None):
    """The audit file's records, or those of one kind."""
    found = [json.loads(line) for line in path.read_bytes().splitlines()]
    return [record for record in found if event in (None, record["event"])]


def web_client():
    return httpx2.AsyncClient(trust_env=False, verify=False, timeout=60)


class Client:
    def __init__(self, web, url, token, era=MODERN):
        self.web, self.url, self.token, self.era = web, url, token, era
        self.session = None
        self._ids = count(1)

    async def open(self):
        if self.era == LEGACY:
            self.session = None
            self.session = (await self.post("initialize", HELLO)).headers["mcp-session-id"]
            await self.post("notifications/initialized")
        return self

    def request(self, method, params=None, headers=None):
        """A header whose value is None is left out."""
        params = dict(params or {})
        usual = {
            **JSON_RPC,
            "authorization": f"Bearer {self.token}",
            "mcp-protocol-version": self.era,
            "mcp-session-id": self.session,
        }
        if self.era == MODERN:
            usual |= {"mcp-method": method, "mcp-name": params.get("name")}
            params["_meta"] = params.get("_meta", {}) | {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": {},
            }
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        if not method.startswith("notifications/"):
            message["id"] = next(self._ids)
        sent = {name: value for name, value in (usual | (headers or {})).items() if value is not None}
        return self.web.build_request("POST", self.url, json=message, headers=sent)

    async def post(self, method, params=None, headers=None):
        return await self.web.send(self.request(method, params, headers))

    async def status(self, headers=None):
        return (await self.post("tools/list", headers=headers)).status_code

    async def ask(self, method, params=None):
        """The JSON-RPC reply."""
        response = await self.post(method, params)
        if response.headers["content-type"].startswith("application/json"):
            return response.json()
        lines = [line for line in response.text.splitlines() if line.startswith("data:")]
        return json.loads(lines[-1][5:])

    async def call(self, tool, /, **arguments):
        """The result's JSON, be it a failure or not."""
        reply = await self.ask("tools/call", {"name": tool, "arguments": arguments})
        return json.loads(reply["result"]["content"][0]["text"])

    def begin(self, tool, /, **arguments):
        return asyncio.create_task(self.call(tool, **arguments))

    async def collect(self, result):
        while result.get("status") == "running":
            result = await self.call("job_wait", job_id=result["job_id"])
        return result

    async def follow(self, tool, /, **arguments):
        """Each message of a call that asks for progress, as it arrives."""
        params = {"name": tool, "arguments": arguments, "_meta": {"progressToken": "p"}}
        response = await self.web.send(self.request("tools/call", params), stream=True)
        try:
            async for line in response.aiter_lines():
                if line.startswith("data:"):
                    yield json.loads(line[5:])
        finally:
            await response.aclose()


class Socket:
    """A bare connection, for a test that must misbehave."""

    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    def send(self, text):
        self.writer.write(text.encode())

    async def status(self):
        head = await asyncio.wait_for(self.reader.readuntil(b"\r\n\r\n"), 20)
        length = head.lower().partition(b"content-length: ")[2].partition(b"\r")[0]
        await self.reader.readexactly(int(length or 0))
        return int(head.split()[1])

    async def healthy(self):
        self.send("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        return await self.status() == 200

    async def closed(self):
        """Waits for the server to hang up without another word."""
        try:
            return await asyncio.wait_for(self.reader.read(), 20) == b""
        except ConnectionResetError:
            return True


class Served:
    """A server whose tokens belong to `ada` and `bob`."""

    def __init__(self, service, tokens):
        self.service, self.clock, self.tokens = service, service.clock, tokens
        self.file = TokenFile(service.settings.http_tokens_file)
        self._server, self._clients = AsyncExitStack(), AsyncExitStack()

    async def start(self, **bounds):
        chosen = replace(Bounds.of(self.service.settings), **{"drain_s": 0, "last_replies_s": 20} | bounds)
        self.port = urlsplit(await self._server.enter_async_context(listening(self.service, chosen))).port
        self.root = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.root}/mcp"
        self.web = await self._clients.enter_async_context(web_client())
        return self

    async def stop(self):
        await self._server.aclose()

    async def aclose(self):
        await self._clients.aclose()
        await self.stop()

    async def client(self, name="ada", era=MODERN):
        return await Client(self.web, self.url, self.tokens[name], era).open()

    def add(self, name, **rights):
        self.tokens[name] = self.file.add(name, **rights)

    async def socket(self):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        self._clients.callback(writer.close)
        return Socket(reader, writer)

    def head(self, *lines, name="ada"):
        """The start of an authenticated POST."""
        usual = [f"{header}: {value}" for header, value in JSON_RPC.items()]
        credentials = f"Authorization: Bearer {self.tokens[name]}"
        return "\r\n".join(["POST /mcp HTTP/1.1", "Host: localhost", credentials, *usual, *lines, "", ""])

    def records(self, event=None):
        return records(self.service.settings.audit_log_path, event)

    def refusals(self):
        return [record["outcome"] for record in self.records("refusal")]
