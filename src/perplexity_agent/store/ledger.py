"""Every charge, with a running total per day, owner and tool so that checking the budget stays quick."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass

from perplexity_agent.store.database import Database

_TOTALS = "SELECT total(amount), total(amount * (owner = ?)) FROM daily_spend WHERE day = ?"


@dataclass(frozen=True)
class Spent:
    """One day's spend in USD, reservations included."""

    by_all: float
    by_owner: float


@dataclass(frozen=True)
class DailySpend:
    day: str
    owner: str
    tool: str
    usd: float
    unsettled_usd: float
    """The part that is still an estimate: in flight, or with an unknown outcome."""
    requests: int


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def reserve(
        self, day: str, owner: str, tool: str, usd: float, admit: Callable[[Spent], None], *, settled: bool
    ) -> int:
        """Book an amount unless `admit` raises, in one transaction. Returns the charge's id."""
        amount = _micros(usd)
        async with self._database.transaction() as db:
            admit(_spent(db.execute(_TOTALS, (owner, day)).fetchone()))
            _add(db, (day, owner, tool), amount, 0 if settled else amount, 1)
            row = (day, owner, tool, amount, settled)
            sql = "INSERT INTO charges (day, owner, tool, amount, settled) VALUES (?, ?, ?, ?, ?)"
            return db.execute(sql, row).lastrowid or 0

    async def settle(self, charge: int, usd: float | None) -> None:
        """Replace a charge's amount, or with None strike it out. Doing so twice changes nothing."""
        amount = _micros(usd or 0)
        async with self._database.transaction() as db:
            old = db.execute("SELECT * FROM charges WHERE id = ?", (charge,)).fetchone()
            if old is None:
                return
            unsettled = 0 if old["settled"] else old["amount"]
            account = (old["day"], old["owner"], old["tool"])
            _add(db, account, amount - old["amount"], -unsettled, -(usd is None))
            if usd is None:
                db.execute("DELETE FROM charges WHERE id = ?", (charge,))
            else:
                db.execute("UPDATE charges SET amount = ?, settled = 1 WHERE id = ?", (amount, charge))

    async def spent(self, day: str, owner: str) -> Spent:
        return _spent((await self._database.query(_TOTALS, (owner, day)))[0])

    async def since(self, day: str) -> list[DailySpend]:
        rows = await self._database.query(
            "SELECT * FROM daily_spend WHERE day >= ? AND requests > 0 ORDER BY day, owner, tool", (day,)
        )
        return [
            DailySpend(
                row["day"],
                row["owner"],
                row["tool"],
                row["amount"] / 1e6,
                row["unsettled"] / 1e6,
                row["requests"],
            )
            for row in rows
        ]


def _micros(usd: float) -> int:
    return round(usd * 1e6)


def _spent(totals: sqlite3.Row) -> Spent:
    return Spent(totals[0] / 1e6, totals[1] / 1e6)


def _add(
    db: sqlite3.Connection, account: tuple[str, str, str], amount: int, unsettled: int, requests: int
) -> None:
    db.execute(
        """INSERT INTO daily_spend VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (day, owner, tool) DO UPDATE
           SET amount = amount + excluded.amount, unsettled = unsettled + excluded.unsettled,
           requests = requests + excluded.requests""",
        (*account, amount, unsettled, requests),
    )
