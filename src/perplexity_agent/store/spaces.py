"""Spaces, and the few preferences that are the same in all of them."""

from dataclasses import dataclass

from perplexity_agent.store.database import Database


@dataclass(frozen=True)
class Space:
    id: int
    name: str


class SpaceTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def all(self) -> list[Space]:
        """The one visited last comes first."""
        rows = await self._database.query("SELECT id, name FROM spaces ORDER BY visit DESC")
        return [Space(*row) for row in rows]

    async def visit(self, name: str) -> Space:
        """The Space of that name in any letter case, made if need be."""
        name = self._database.scrubber.text(name)
        rows = await self._database.query(
            """INSERT INTO spaces VALUES (NULL, ?, ?, (SELECT ifnull(max(visit), 0) + 1 FROM spaces))
               ON CONFLICT DO UPDATE SET visit = excluded.visit RETURNING id, name""",
            (name, name.casefold()),
        )
        return Space(*rows[0])

    async def delete(self, space: Space) -> None:
        await self._database.query("DELETE FROM spaces WHERE id = ?", (space.id,))

    async def preference(self, name: str) -> str | None:
        rows = await self._database.query("SELECT value FROM preferences WHERE name = ?", (name,))
        return str(rows[0]["value"]) if rows else None

    async def prefer(self, name: str, value: str) -> None:
        await self._database.query("REPLACE INTO preferences VALUES (?, ?)", (name, value))
