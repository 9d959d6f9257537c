"""Counts and latencies since start-up: each owner's for that owner, and the totals for the operator."""

import math
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

from perplexity_agent.core.clock import Clock
from perplexity_agent.core.results import Model
from perplexity_agent.perplexity.transport import Attempt

BUCKETS_S = (0.01, 0.05, 0.25, 0.5, 1, 2.5, 5, 10, 20, 45, 60, math.inf)


@dataclass
class Totals:
    """All owners' calls of one tool."""

    outcomes: Counter[str] = field(default_factory=Counter)
    buckets: Counter[float] = field(default_factory=Counter)
    """Calls by the first of `BUCKETS_S` that they did not exceed."""
    seconds: float = 0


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
        self.by_tool: defaultdict[str, Totals] = defaultdict(Totals)
        self.all_upstream: Counter[str] = Counter()

    def count_call(self, owner: str, tool: str, outcome: str, seconds: float) -> None:
        tally = self._tools[owner][tool]
        tally.calls += 1
        if outcome != "ok":
            tally.errors += 1
        if outcome == "rate_limited":
            tally.rate_limited += 1
        tally.recent_ms.append(seconds * 1000)
        totals = self.by_tool[tool]
        totals.outcomes[outcome] += 1
        totals.buckets[next(bound for bound in BUCKETS_S if seconds <= bound)] += 1
        totals.seconds += seconds

    def count_attempt(self, owner: str, attempt: Attempt) -> None:
        for counts in (self._upstream[owner], self.all_upstream):
            counts["requests"] += 1
            if attempt.retry:
                counts["retries"] += 1
            if attempt.status == 429:
                counts["throttled"] += 1

    @property
    def uptime_s(self) -> float:
        return round(self._clock.monotonic() - self._started, 1)

    def tools(self, owner: str) -> dict[str, ToolCounts]:
        return {name: tally.counts() for name, tally in self._tools[owner].items()}

    def upstream(self, owner: str) -> dict[str, int]:
        return {name: self._upstream[owner][name] for name in ("requests", "retries", "throttled")}
