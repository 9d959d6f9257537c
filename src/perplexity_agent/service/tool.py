"""What a tool is, and what it is given to work with."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from perplexity_agent.core.calls import Caller, Progress, Sink
from perplexity_agent.core.clock import Clock
from perplexity_agent.core.settings import Settings
from perplexity_agent.core.text.jsontext import Json
from perplexity_agent.core.text.scrub import Scrubber
from perplexity_agent.jobs import Desk, Job
from perplexity_agent.jobs.budget import Budget
from perplexity_agent.jobs.buyer import Buyer
from perplexity_agent.perplexity.client import Client
from perplexity_agent.service.arguments import Arguments
from perplexity_agent.service.finance import FinanceCache
from perplexity_agent.service.functions import Functions
from perplexity_agent.service.metrics import Metrics
from perplexity_agent.store.offloads import Offloads
from perplexity_agent.store.responses import Responses
from perplexity_agent.web.fetcher import Fetcher
from perplexity_agent.web.reader import Reader

A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class Services:
    settings: Settings
    clock: Clock
    scrubber: Scrubber
    client: Client
    fetcher: Fetcher
    budget: Budget
    desk: Desk
    offloads: Offloads
    responses: Responses
    functions: Functions
    finance_cache: FinanceCache
    metrics: Metrics

    def buyer(self, job: Job) -> Buyer:
        return Buyer(job, self.settings, self.client, self.budget, self.responses, self.scrubber, self.clock)


@dataclass(frozen=True)
class Call:
    services: Services
    caller: Caller
    sink: Sink
    offered: frozenset[str]
    """The tools that this caller may use."""
    job: Job | None = None

    @property
    def may_read_private(self) -> bool:
        return self.caller.person and self.services.settings.fetch_allow_private

    def buyer(self) -> Buyer:
        assert self.job, "only a paid call can buy"
        return self.services.buyer(self.job)

    def reader(self) -> Reader:
        services = self.services
        return Reader(
            services.fetcher,
            services.scrubber,
            lambda message: self.sink(Progress(message)),
            enabled="fetch_url" in self.offered,
            allow_private=self.may_read_private,
        )


def always(_: Any) -> bool:
    return True


def never(_: Any) -> bool:
    return False


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    description: str
    arguments: type[A]
    run: Callable[[Call, A], Awaitable[Json]]
    paid: Callable[[A], bool] = never
    """A paid call runs as a job."""
    quick: bool = False
    """Its job is written to the store only if it turns out to be slow."""
    cached: bool = False
    """Its results may be reused for `PERPLEXITY_FINANCE_CACHE_TTL_S`."""
    housekeeping: bool = False
    """It concerns this server and not the world, so it has the generous rate limit."""
    scanned: bool = True
    """False where the result holds no web text, or has been scanned for injections already."""
    read_only: bool = True
    destructive: bool = False

    def annotations(self) -> dict[str, bool]:
        return {
            "readOnlyHint": self.read_only,
            "destructiveHint": self.destructive,
            "idempotentHint": self.paid is never and (self.read_only or self.housekeeping),
            "openWorldHint": not self.housekeeping,
        }
