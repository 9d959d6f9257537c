"""How much of the HTTP server its clients may take."""

from dataclasses import dataclass
from typing import Self

from perplexity_agent.core.settings import Settings

# Room for cancellations, and for a call too many to reach the pipeline, whose refusal a model can read.
_SPARE_REQUESTS = 64


@dataclass(frozen=True)
class Bounds:
    requests_per_token: int
    connections: int
    sessions_per_token: int = 512
    header_bytes: int = 16 * 1024
    body_bytes: int = 2 * 1024 * 1024
    stranger_s: float = 10
    """For a connection that has shown no token to send a request's headers."""
    body_s: float = 60
    idle_s: float = 75
    """Longer than a proxy keeps its idle connections, so that it never reuses one that is closing."""
    session_idle_s: float = 24 * 3600
    drain_s: float = 5
    """For open requests at a stop. With the runtime's own drain, it fits Docker's 10 s."""
    last_replies_s: float = 1
    """For the calls that are then answered with a job id."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        requests = settings.max_calls_per_owner + _SPARE_REQUESTS
        return cls(requests, connections=max(4 * requests, 1024))
