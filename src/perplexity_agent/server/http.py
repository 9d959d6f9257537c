"""MCP over Streamable HTTP: listening, and finishing the open calls at a stop."""

import asyncio
import errno
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from perplexity_agent.core.errors import SettingsError
from perplexity_agent.core.settings import Settings, is_loopback
from perplexity_agent.server.connections import Bounds, Connection, Connections
from perplexity_agent.server.gate import PATH, Gate, identify, in_url
from perplexity_agent.server.handlers import mcp_server
from perplexity_agent.server.oauth import OWNER_PREFIX, IdentityProvider
from perplexity_agent.server.sessions import Sessions
from perplexity_agent.server.tokens import Keyring
from perplexity_agent.service.pipeline import Service

log = logging.getLogger(__name__)

_SWEEP_S = 0.25
_BACKLOG = 512


@asynccontextmanager
async def serving(service: Service, stop: asyncio.Event) -> AsyncIterator[None]:
    """Serve. Only a signal ends an HTTP server, so `stop` is never set here."""
    bounds = Bounds.of(service.settings)
    async with service, listening(service, bounds):
        yield
        log.info("Stopping. Open calls have %g s to finish; their jobs stay collectable.", bounds.drain_s)


@asynccontextmanager
async def listening(service: Service, bounds: Bounds) -> AsyncIterator[str]:
    """Serve on an open service, and give the endpoint's URL. Leaving drains."""
    clock = service.clock
    keyring = Keyring(service.settings, clock)
    provider = (
        IdentityProvider(service.settings, clock, service.scrubber) if service.settings.oauth_issuer else None
    )
    sessions = Sessions(mcp_server(service, identify), bounds)
    connections = Connections(bounds, service.audit, clock)
    config = connections.config(Gate(service, keyring, provider, sessions, connections))
    listener = await _bind(service.settings, lambda: Connection(config, connections))
    async with sessions.running():
        chores = [asyncio.create_task(_sweep_for_ever(keyring, connections, sessions))]
        if provider:
            chores.append(asyncio.create_task(provider.follow_keys()))
        try:
            await listener.start_serving()
            yield _announce(listener)
        finally:
            listener.close()
            await connections.drain(bounds.drain_s)
            service.jobs.dismiss()
            await connections.drain(bounds.last_replies_s)
            for chore in chores:
                chore.cancel()
            await connections.aclose()


async def _bind(settings: Settings, connection: Callable[[], Connection]) -> asyncio.Server:
    host, port = settings.http_host, settings.http_port
    try:
        return await asyncio.get_running_loop().create_server(
            connection, host, port, backlog=_BACKLOG, start_serving=False
        )
    except (OSError, UnicodeError) as error:
        cause, setting = {
            errno.EADDRINUSE: ("the port is in use", "PORT"),
            errno.EACCES: ("this user may not use the port", "PORT"),
        }.get(getattr(error, "errno", 0), ("it is not an address of this machine", "HOST"))
        raise SettingsError(
            f"Cannot listen on {in_url(host)}:{port}: {cause}. Change PERPLEXITY_HTTP_{setting}."
        ) from None


def _announce(listener: asyncio.Server) -> str:
    addresses = [each.getsockname()[:2] for each in listener.sockets]
    urls = [f"http://{in_url(host)}:{port}{PATH}" for host, port in addresses]
    log.info("Serving MCP at %s", " and ".join(urls))
    if not all(is_loopback(host) for host, _ in addresses):
        log.warning(
            "Listening beyond loopback without TLS: tokens and queries cross the network in the clear. "
            "Put a TLS proxy in front, and list its name in PERPLEXITY_HTTP_ALLOWED_HOSTS."
        )
    return urls[0]


async def _sweep_for_ever(keyring: Keyring, connections: Connections, sessions: Sessions) -> None:
    while True:
        withdrawn = partial(_withdrawn, keyring.live())
        connections.sweep(withdrawn)
        await sessions.sweep(withdrawn)
        await asyncio.sleep(_SWEEP_S)


def _withdrawn(live_tokens: set[str], account: str) -> bool:
    """A person's sessions and calls outlast each short-lived access token, so only named tokens are cut."""
    return account not in live_tokens and not account.startswith(OWNER_PREFIX)
