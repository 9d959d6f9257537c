"""The SDK's Streamable HTTP endpoint, with its legacy sessions bound to an account and bounded for each."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from mcp.server import Server
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from perplexity_agent.server.connections import Bounds


def session_of(headers: Headers) -> str:
    """The request's session id. A modern request has none, since the SDK would not verify its header."""
    version = headers.get(MCP_PROTOCOL_VERSION_HEADER)
    legacy = version is None or version in HANDSHAKE_PROTOCOL_VERSIONS
    return headers.get(MCP_SESSION_ID_HEADER, "") if legacy else ""


class Sessions:
    """The sessions of each `Holder.account`.

    Many clients never end a session, so an account at its limit loses its stalest one, and can go on.
    """

    def __init__(self, server: Server[Any], bounds: Bounds) -> None:
        self._limit = bounds.sessions_per_token
        self._manager = StreamableHTTPSessionManager(
            server,
            session_idle_timeout=bounds.session_idle_s,
            max_request_body_size=bounds.body_bytes,
            max_sessions=None,  # A shared limit would let one account shut out the others.
        )
        self._held: defaultdict[str, dict[str, None]] = defaultdict(dict)
        """Each account's sessions, the least recently used first."""
        self._busy: Counter[str] = Counter()

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._manager.run()

    async def handle(self, account: str, scope: Scope, receive: Receive, send: Send) -> None:
        held, session = self._held[account], session_of(Headers(scope=scope))

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] < 400:
                used = session or Headers(raw=message.get("headers", [])).get(MCP_SESSION_ID_HEADER, "")
                held.pop(used, None)
                if used and scope["method"] != "DELETE":
                    held[used] = None
                while len(held) > self._limit:
                    await self._end(account, min(held, key=lambda each: each in self._busy or each == used))
            await send(message)

        own = session if session in held else ""
        self._busy[own] += 1
        try:
            await self._manager.handle_request(_as_holder(account, scope), receive, noting)
        finally:
            self._busy[own] -= 1
            if not self._busy[own]:
                del self._busy[own]

    async def sweep(self, withdrawn: Callable[[str], bool]) -> None:
        """End the sessions of withdrawn accounts, which also cancels their calls."""
        for account in [account for account in self._held if withdrawn(account)]:
            while held := self._held[account]:
                await self._end(account, next(iter(held)))
            del self._held[account]

    async def _end(self, account: str, session: str) -> None:
        """The SDK ends a session only on its client's request, so make that request."""

        async def receive() -> Message:
            return {"type": "http.request"}

        async def send(_: Message) -> None:
            pass

        del self._held[account][session]
        headers = [(MCP_SESSION_ID_HEADER.encode(), session.encode())]
        scope = {"type": "http", "method": "DELETE", "headers": headers}
        await self._manager.handle_request(_as_holder(account, scope), receive, send)


def _as_holder(account: str, scope: Scope) -> Scope:
    """The SDK binds a session to the user who opened it, and tells anyone else that it does not exist."""
    return {**scope, "user": AuthenticatedUser(AccessToken(token="", client_id=account, scopes=[]))}
