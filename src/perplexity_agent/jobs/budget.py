"""The daily budget: reserve an estimate, send, then settle with the reported cost."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import groupby

from perplexity_agent.core.calls import Caller
from perplexity_agent.core.clock import Clock
from perplexity_agent.core.errors import BudgetExceeded, StorageError
from perplexity_agent.core.results.accounts import Spend, Total
from perplexity_agent.core.text.counts import dollars
from perplexity_agent.store.ledger import DailySpend, Ledger, Spent

log = logging.getLogger(__name__)

_WARN_FROM = 0.8
_DAY_S = 24 * 3600
_ROUNDING = 1e-7


@dataclass(frozen=True)
class _Limit:
    name: str
    spent: float
    allowed: float
    fix: str


class Budget:
    def __init__(self, ledger: Ledger, daily_usd: float | None, clock: Clock) -> None:
        self.daily_usd = daily_usd
        self._ledger = ledger
        self._clock = clock

    async def reserve(self, caller: Caller, tool: str, usd: float, *, exact: bool = False) -> int:
        """Book `usd` or refuse it. An `exact` amount is a fixed price, which needs no settling."""
        admit = partial(self._admit, caller, usd)
        return await self._ledger.reserve(self._day(), caller.owner, tool, usd, admit, settled=exact)

    async def check(self, caller: Caller, usd: float) -> None:
        """Refuse as `reserve` would, but book nothing."""
        self._admit(caller, usd, await self.today(caller))

    async def settle(self, charge: int, usd: float | None) -> None:
        """Book the true cost, or None if nothing was billed. If that fails, the estimate stands."""
        try:
            await self._ledger.settle(charge, usd)
        except StorageError as error:
            log.warning("A charge keeps its estimate. %s", error)

    async def today(self, caller: Caller) -> Spent:
        return await self._ledger.spent(self._day(), caller.owner)

    async def summary(self, days: int) -> Spend:
        rows, today = await self._ledger.since(self._day(days - 1)), self._day()

        def totals(key: Callable[[DailySpend], str]) -> dict[str, Total]:
            return {name: _total(list(group)) for name, group in groupby(sorted(rows, key=key), key)}

        return Spend(
            days=days,
            today=today,
            today_usd=_total([row for row in rows if row.day == today]).usd,
            budget_usd=self.daily_usd,
            total_usd=_total(rows).usd,
            unsettled_usd=round(sum(row.unsettled_usd for row in rows), 6),
            by_day=totals(lambda row: row.day),
            by_tool=totals(lambda row: row.tool),
            by_owner=totals(lambda row: row.owner),
        )

    async def warnings(self, caller: Caller) -> list[str]:
        try:
            limits = self._limits(caller, await self.today(caller))
        except StorageError as error:
            return [error.message]
        return [
            f"{dollars(limit.spent)} of {limit.name} of {dollars(limit.allowed)} is spent. {limit.fix}"
            for limit in limits
            if limit.spent >= limit.allowed * _WARN_FROM - _ROUNDING
        ]

    def _admit(self, caller: Caller, usd: float, spent: Spent) -> None:
        for limit in self._limits(caller, spent):
            if limit.spent + usd > limit.allowed + _ROUNDING:
                wait = _DAY_S - self._clock.now() % _DAY_S
                raise BudgetExceeded(
                    f"This request may cost {dollars(usd)}, but {dollars(limit.spent)} of {limit.name} of "
                    f"{dollars(limit.allowed)} is spent or reserved, so it was not sent. The day turns at "
                    f"00:00 UTC, in {int(wait // 3600)} h {int(wait % 3600 // 60)} min. {limit.fix}",
                    retry_after_s=round(wait),
                )

    def _limits(self, caller: Caller, spent: Spent) -> list[_Limit]:
        limits = []
        if caller.budget_usd is not None:
            fix = "The operator raises it with `perplexity-agent token edit NAME --budget`."
            limits.append(_Limit("this token's daily budget", spent.by_owner, caller.budget_usd, fix))
        if self.daily_usd is not None:
            fix = "PERPLEXITY_DAILY_BUDGET_USD raises it."
            limits.append(_Limit("the daily budget", spent.by_all, self.daily_usd, fix))
        return limits

    def _day(self, days_ago: int = 0) -> str:
        return (datetime.fromtimestamp(self._clock.now(), UTC).date() - timedelta(days_ago)).isoformat()


def _total(rows: list[DailySpend]) -> Total:
    return Total(usd=round(sum(row.usd for row in rows), 6), requests=sum(row.requests for row in rows))
