"""Finance questions as Agent requests, and a short-lived cache of their answers."""

from collections.abc import Sequence

from perplexity_agent.core.clock import Clock
from perplexity_agent.core.text.jsontext import Json, dumps
from perplexity_agent.perplexity.requests import AgentRequest

_MAX_ENTRIES = 128
_MAX_ENTRY_CHARS = 200_000


def request(query: str, categories: Sequence[str], tickers: Sequence[str], model: str) -> AgentRequest:
    # The tool takes no options, so hints can only travel in the input.
    hints = [
        f"{name}: {', '.join(values)}"
        for name, values in (("Tickers", tickers), ("Categories", categories))
        if values
    ]
    return AgentRequest(
        "\n".join([query, *hints]), model=model, tools=({"type": "finance_search"},), max_steps=5
    )


class FinanceCache:
    """Keyed by a call's fingerprint, which includes its owner."""

    def __init__(self, ttl_s: float, clock: Clock) -> None:
        self._ttl_s = ttl_s
        self._clock = clock
        self._entries: dict[str, tuple[float, Json]] = {}

    def get(self, fingerprint: str) -> Json | None:
        if fingerprint not in self._entries:
            return None
        stored_at, response = self._entries[fingerprint]
        if (age := self._clock.monotonic() - stored_at) >= self._ttl_s:
            return None
        return {**response, "usage": {"cost": {"total_cost": 0}}, "cached": True, "age_s": round(age, 1)}

    def put(self, fingerprint: str, response: Json) -> None:
        if self._ttl_s and response["status"] == "completed" and len(dumps(response)) <= _MAX_ENTRY_CHARS:
            self._entries.pop(fingerprint, None)
            self._entries[fingerprint] = (self._clock.monotonic(), response)
            if len(self._entries) > _MAX_ENTRIES:
                del self._entries[next(iter(self._entries))]
