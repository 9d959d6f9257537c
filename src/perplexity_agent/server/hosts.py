"""Which `Host` and `Origin` values are accepted, so that a web page cannot reach the server."""

import logging
import re

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings

from perplexity_agent.core.errors import SettingsError
from perplexity_agent.core.settings import Settings

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_HOST = r"(?:[\w.-]+|\[[0-9a-f:.]+\])(?::(?:\d+|\*))?"
_ORIGIN = rf"[a-z][\w+.-]*://{_HOST}|[a-z]+-extension://\*"

# It warns of each refusal without limit. The audit log rations them.
logging.getLogger(TransportSecurityMiddleware.__module__).setLevel(logging.ERROR)


def in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def host_check(settings: Settings) -> TransportSecurityMiddleware:
    """A host that is listed without a port is accepted with any."""
    origins = [origin.rstrip("/") for origin in settings.http_allowed_origins]
    _require(_HOST, list(settings.http_allowed_hosts), "HOSTS", "mcp.example.com")
    _require(_ORIGIN, origins, "ORIGINS", "https://app.example.com")
    bound = [] if settings.http_host in ("0.0.0.0", "::") else [in_url(settings.http_host)]
    hosts = [*_LOOPBACK, *bound, *settings.http_allowed_hosts]
    return TransportSecurityMiddleware(
        TransportSecuritySettings(
            allowed_hosts=[*hosts, *(f"{host}:*" for host in hosts)], allowed_origins=origins
        )
    )


def _require(pattern: str, entries: list[str], setting: str, example: str) -> None:
    for entry in entries:
        if not re.fullmatch(pattern, entry, re.IGNORECASE):
            raise SettingsError(
                f"PERPLEXITY_HTTP_ALLOWED_{setting} is invalid: {entry[:60]!r} would match no request. "
                f"List each one in full, such as {example}."
            )
