"""A Space's tabs. Their text is in a table of its own, so that listing them reads none of it."""

import asyncio
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Literal

from perplexity_agent.core.text.jsontext import Json, loads
from perplexity_agent.core.text.urls import canonical
from perplexity_agent.store import passages
from perplexity_agent.store.database import Database
from perplexity_agent.store.passages import Source

Kind = Literal["page", "search", "report", "plan", "translation"]

_COLUMNS = "id, kind, url, title, flagged, group_name, visit"
_NEXT_VISIT = "(SELECT ifnull(max(visit), 0) + 1 FROM tabs)"


@dataclass(frozen=True)
class Tab:
    id: int
    kind: Kind
    url: str
    """A page's address; for the other kinds, `kind:subject`."""
    title: str
    flagged: bool
    group: str
    visit: int = field(compare=False)
    """Higher for a tab that was looked at later."""


@dataclass(frozen=True)
class Body:
    text: str
    """Markdown."""
    sources: list[Source] = field(default_factory=list)
    """What its numbers refer to."""
    flags: list[Json] = field(default_factory=list)
    """Suspected prompt injections."""
    warnings: list[str] = field(default_factory=list)
    state: Json = field(default_factory=dict)
    """How far a plan or a translation has come."""


class TabTable:
    def __init__(self, database: Database, most: int) -> None:
        self._database = database
        self._most = most

    async def of(self, space_id: int) -> list[Tab]:
        """In the order of opening, with each group's tabs together and those in no group last."""
        rows = await self._database.query(
            f"""SELECT {_COLUMNS} FROM tabs WHERE space_id = ?
                ORDER BY group_name = '', min(id) OVER (PARTITION BY group_name), id""",
            (space_id,),
        )
        return [Tab(*row) for row in rows]

    async def find(self, space_id: int, url: str) -> Tab | None:
        rows = await self._database.query(
            f"SELECT {_COLUMNS} FROM tabs WHERE space_id = ? AND address = ?", (space_id, canonical(url))
        )
        return Tab(*rows[0]) if rows else None

    async def body(self, tab: Tab) -> Body:
        """Empty if the tab has been closed meanwhile."""
        rows = await self._database.query("SELECT * FROM tab_bodies WHERE tab_id = ?", (tab.id,))
        return _body(rows[0]["text"], loads(rows[0]["details"])) if rows else Body("")

    async def put(self, space_id: int, kind: Kind, url: str, title: str, body: Body) -> tuple[Tab, list[str]]:
        """Add a tab, or refill the one for that URL. Also returns the titles of those closed to make room."""
        url, title, details = self._database.scrubber.json([url, title, asdict(body)])
        body = _body(details.pop("text"), details)
        # A search is indexed result by result, so that an answer cites the page and not the list.
        indexed = body.sources if kind == "search" else [Source(title, url, body.text)]
        entries = await asyncio.to_thread(passages.entries, indexed)
        async with self._database.transaction() as db:
            row = db.execute(
                f"""INSERT INTO tabs (space_id, address, kind, url, title, flagged, visit)
                    VALUES (?, ?, ?, ?, ?, ?, {_NEXT_VISIT}) ON CONFLICT DO UPDATE
                    SET url = excluded.url, title = excluded.title, flagged = excluded.flagged
                    RETURNING {_COLUMNS}""",
                (space_id, canonical(url), kind, url, title, bool(body.flags)),
            )
            tab = Tab(*row.fetchall()[0])
            db.execute(
                "REPLACE INTO tab_bodies VALUES (?, ?, ?)",
                (tab.id, self._database.encode(details), body.text),
            )
            db.execute("DELETE FROM passages WHERE tab_id = ?", (tab.id,))
            passages.index(db, space_id, entries, tab_id=tab.id)
            closed = db.execute(
                """DELETE FROM tabs WHERE id IN (SELECT id FROM tabs WHERE space_id = ? AND id != ?
                   ORDER BY visit DESC LIMIT -1 OFFSET ?) RETURNING title""",
                (space_id, tab.id, self._most - 1),
            )
            return tab, [row["title"] for row in closed]

    async def visit(self, tab: Tab) -> None:
        await self._database.query(f"UPDATE tabs SET visit = {_NEXT_VISIT} WHERE id = ?", (tab.id,))

    async def regroup(self, names: Mapping[int, str]) -> None:
        """`names` has each tab's group by the tab's id."""
        rows = [(self._database.scrubber.text(name), tab_id) for tab_id, name in names.items()]
        async with self._database.transaction() as db:
            db.executemany("UPDATE tabs SET group_name = ? WHERE id = ?", rows)

    async def close(self, tab: Tab) -> None:
        await self._database.query("DELETE FROM tabs WHERE id = ?", (tab.id,))


def _body(text: str, details: Json) -> Body:
    sources = [Source(**each) for each in details["sources"]]
    return Body(text, sources, details["flags"], details["warnings"], details["state"])
