"""Opens and closes the gateways. This is the only place that wires things together."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Self
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment

from perplexity_agent.core.calls import ORIGIN
from perplexity_agent.core.clock import Clock
from perplexity_agent.core.errors import SettingsError
from perplexity_agent.core.settings import Settings
from perplexity_agent.core.text.scrub import Scrubber
from perplexity_agent.jobs import Desk, Driver
from perplexity_agent.jobs.budget import Budget
from perplexity_agent.perplexity.client import Client
from perplexity_agent.perplexity.transport import Attempt, Transport
from perplexity_agent.service.audit import Audit
from perplexity_agent.service.finance import FinanceCache
from perplexity_agent.service.functions import Functions, Handler
from perplexity_agent.service.metrics import Metrics
from perplexity_agent.service.pipeline import Pipeline
from perplexity_agent.service.tool import Services
from perplexity_agent.store.database import Database
from perplexity_agent.store.jobs import JobTable
from perplexity_agent.store.ledger import Ledger
from perplexity_agent.store.offloads import Offloads
from perplexity_agent.store.responses import Responses
from perplexity_agent.web.fetcher import Fetcher


class Runtime:
    """An async context manager. Making one sends no request and does not open the store."""

    def __init__(
        self,
        settings: Settings,
        *,
        functions: Mapping[str, Handler] | None = None,
        clock: Clock | None = None,
        fetcher: Fetcher | None = None,
        simulated: bool = False,
    ) -> None:
        clock = clock or Clock()
        self.settings = settings
        self.simulated = simulated
        self.drain_s = 1.5
        """How long closing waits for work that could not be resumed."""
        self.scrubber = scrubber = Scrubber(_secrets(settings))
        self.database = database = Database(settings.store_path, scrubber, clock)
        self.audit = Audit(settings, scrubber, clock)
        self._transport = Transport(settings, scrubber, clock, self._observe, direct=simulated)
        jobs = JobTable(database, os.urandom(8).hex(), settings.job_timeout_s)
        self._driver = Driver(
            jobs,
            clock,
            settings.job_timeout_s,
            run=lambda job: self.pipeline.run_job(job),
            stop=lambda job: self.services.buyer(job).stop_runs(),
        )
        self.services: Services = Services(
            settings,
            clock,
            scrubber,
            Client(self._transport, scrubber, settings.max_response_bytes),
            fetcher or Fetcher(settings),
            Budget(Ledger(database), settings.daily_budget_usd, clock),
            Desk(jobs, self._driver, clock, settings.job_wait_s),
            Offloads(database),
            Responses(database, settings.max_responses_per_session),
            Functions(functions or {}),
            FinanceCache(settings.finance_cache_ttl_s, clock),
            Metrics(clock),
        )
        try:
            self.pipeline: Pipeline = Pipeline(self.services, self.audit, simulated=simulated)
        except ValueError as error:
            raise SettingsError(f"PERPLEXITY_TOOLS is invalid: {error}") from None

    async def __aenter__(self) -> Self:
        self._driver.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._driver.aclose(self.drain_s)
            await self.services.fetcher.aclose()
            await self._transport.aclose()
        finally:
            self.database.close()
            self.audit.close()

    def _observe(self, attempt: Attempt) -> None:
        self.services.metrics.count_attempt(ORIGIN.get().owner, attempt)
        self.audit.attempt(attempt)


def _secrets(settings: Settings) -> list[str]:
    secrets = [settings.http_auth_token.get_secret_value()] if settings.http_auth_token else []
    with suppress(SettingsError):  # Some commands need no key.
        secrets.append(settings.key())
    for proxy in getproxies_environment().values():
        with suppress(ValueError):
            secrets.append(unquote(urlsplit(proxy).password or ""))
    return secrets
