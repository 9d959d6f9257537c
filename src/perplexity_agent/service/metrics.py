"""Counts and latencies since start-up, kept apart by owner."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

from perplexity_agent.core.clock import Clock
from perplexity_agent.core.results import Model
from perplexity_agent.perplexity.transport import Attempt


class ToolCounts(Model):
    calls: int
    errors: int
    rate_limited: int
    p50_ms: float
    p95_ms: float


@dataclass
class _Tally:
    calls: int = 0
    errors: int = 0
    rate_limited: int = 0
    recent_ms: deque[float] = field(default_factory=lambda: deque(maxlen=1000))

    def counts(self) -> ToolCounts:
        ordered = sorted(self.recent_ms)
        return ToolCounts(
            calls=self.calls,
            errors=self.errors,
            rate_limited=self.rate_limited,
            p50_ms=round(ordered[len(ordered) // 2], 1),
            p95_ms=round(ordered[len(ordered) * 95 // 100], 1),
        )


class Metrics:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._started = clock.monotonic()
        self._tools: defaultdict[str, defaultdict[str, _Tally]] = defaultdict(lambda: defaultdict(_Tally))
        self._upstream: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def count_call(self, owner: str, tool: str, outcome: str, seconds: float) -> None:
        tally = self._tools[owner][tool]
        tally.calls += 1
        tally.errors += outcome != "ok"
        tally.rate_limited += outcome == "rate_limited"
        tally.recent_ms.append(seconds * 1000)

    def count_attempt(self, owner: str, attempt: Attempt) -> None:
        counts = self._upstream[owner]
        counts["requests"] += 1
        counts["retries"] += attempt.retry
        counts["throttled"] += attempt.status == 429

    @property
    def uptime_s(self) -> float:
        return round(self._clock.monotonic() - self._started, 1)

    def tools(self, owner: str) -> dict[str, ToolCounts]:
        return {name: tally.counts() for name, tally in self._tools[owner].items()}

    def upstream(self, owner: str) -> dict[str, int]:
        return {name: self._upstream[owner][name] for name in ("requests", "retries", "throttled")}
