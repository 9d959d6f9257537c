"""Checks the monitors of all Spaces as they fall due.

Any number of processes may run a watcher. A lease gives each check to one of them, and all of them read the
alerts from the store.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace

from perplexity_agent.core.errors import BudgetExceeded, Error, StorageError, TimedOut, as_error
from perplexity_agent.service.client import AsyncClient
from perplexity_agent.store.monitors import Monitor
from perplexity_agent.store.spaces import Message
from perplexity_agent.tui.spaces import alerts, changes
from perplexity_agent.tui.spaces.calls import Calls
from perplexity_agent.tui.spaces.changes import Change
from perplexity_agent.tui.spaces.records import Records

log = logging.getLogger(__name__)

_TICK_S = 1
_AT_ONCE = 4
_CHECK_S = 90
_LEASE_S = _CHECK_S + 30
_LONGEST_BACKOFF_S = 3600
_BUDGET_RETRY_S = 300  # Being refused is free, and the budget may be raised before the day turns.


class Watcher:
    def __init__(self, client: AsyncClient) -> None:
        self._records = Records(client)
        self._calls = Calls(client)
        self._clock = client.service.clock

    async def run(self, on_tick: Callable[[list[Message]], Awaitable[None]]) -> None:
        """Watch until cancelled. `on_tick` is called each second, with any new alerts."""
        seen = await self._records.messages.last_id()
        checks: set[asyncio.Task[None]] = set()
        try:
            while True:
                try:
                    checks = {check for check in checks if not check.done()}
                    due = await self._records.monitors.claim(_LEASE_S, _AT_ONCE - len(checks))
                    checks |= {asyncio.create_task(self._check_leased(monitor)) for monitor in due}
                    news = await self._records.messages.alerts_after(seen)
                    seen = news[-1].id if news else seen
                    await on_tick(news)
                except StorageError as error:
                    log.warning("Monitors are held up. %s", error)
                await self._clock.sleep(_TICK_S)
        finally:
            for check in checks:
                check.cancel()
            await asyncio.gather(*checks, return_exceptions=True)

    async def check_due(self) -> list[Message]:
        """Check once each monitor that is due, and return the alerts."""
        seen = await self._records.messages.last_id()
        for _ in await self._records.monitors.all():
            for monitor in await self._records.monitors.claim(_LEASE_S, 1):
                await self._check_leased(monitor)
        return await self._records.messages.alerts_after(seen)

    async def _check_leased(self, monitor: Monitor) -> None:
        try:
            try:
                await self._check(monitor)
            except asyncio.CancelledError:
                await self._records.monitors.release(monitor)
                raise
            await self._records.monitors.release(monitor)
        except StorageError as error:  # The lease stays, so that the check is not bought again at once.
            log.warning("A check of monitor %d could not be saved. %s", monitor.id, error)

    async def _check(self, monitor: Monitor) -> None:
        before = await self._records.monitors.baseline(monitor)
        change = None
        try:
            async with asyncio.timeout(_CHECK_S):
                change = await self._compare(monitor, before or [])
        except TimeoutError:
            checked = self._after_failure(monitor, TimedOut(f"The check took over {_CHECK_S} s."))
        except Exception as error:
            checked = self._after_failure(monitor, as_error(error))
        else:
            checked = replace(
                monitor,
                state="started" if before is None else "changed" if change else "unchanged",
                due_at=self._clock.now() + monitor.interval_s,
                problem="",
                failures=0,
            )
        wanted = any(each.id == monitor.id for each in await self._records.monitors.all())
        # The alert is saved first: if the process dies between the two, it is repeated and not lost.
        if wanted and (alert := alerts.describe(monitor, checked, change)):
            await self._records.messages.add(
                monitor.space_id, "alert", alert.text, alert.sources, alert.facts
            )
        await self._records.monitors.record(checked, None if change is None else change.baseline)

    async def _compare(self, monitor: Monitor, before: list[str]) -> Change:
        if monitor.kind == "search":
            return changes.in_results(before, (await self._calls.search(monitor.target)).results)
        _, body = await self._calls.fetch(monitor.target)
        return await asyncio.to_thread(changes.in_page, before, body.text)

    def _after_failure(self, monitor: Monitor, error: Error) -> Monitor:
        now = self._clock.now()
        if isinstance(error, BudgetExceeded):
            wait = min(error.retry_after_s or _BUDGET_RETRY_S, _BUDGET_RETRY_S)
            return replace(monitor, state="paused", problem=error.message, due_at=now + wait)
        failures = monitor.failures + 1
        wait = max(min(monitor.interval_s << min(failures, 16), _LONGEST_BACKOFF_S), monitor.interval_s)
        return replace(monitor, state="failed", problem=error.message, failures=failures, due_at=now + wait)
