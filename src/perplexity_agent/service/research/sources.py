"""The sources that research has gathered: one per page, with every distinct snippet."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import zip_longest

from perplexity_agent.claims import Source
from perplexity_agent.core import results
from perplexity_agent.core.text.jsontext import Json, present
from perplexity_agent.core.text.passages import select
from perplexity_agent.core.text.urls import canonical
from perplexity_agent.perplexity.responses import Hit
from perplexity_agent.service.research import excerpts

_PROMPT_CHARS = 80_000
_PAGE_CHARS = 6000
_GIVEN_CHARS = 40_000  # Shared by the pages and files that the caller names.
_SNIPPET_CHARS = 1000


@dataclass
class Gathered:
    url: str
    title: str
    date: str | None = None
    last_updated: str | None = None
    snippets: list[str] = field(default_factory=list)
    queries: list[str] = field(default_factory=list)
    page: str | None = None
    """The page's own text, if it was read. It then takes the snippets' place."""

    @property
    def text(self) -> str:
        return self.page or "\n\n".join(self.snippets)

    def as_source(self) -> results.Source:
        snippet = "\n\n".join(self.snippets) or self.passages(_SNIPPET_CHARS)
        return results.Source(
            title=self.title, url=self.url, snippet=snippet, date=self.date, read=bool(self.page)
        )

    def passages(self, limit: int) -> str:
        if len(text := self.text) <= limit:
            return text
        return select(text, " ".join(self.queries), limit) or text[:limit]


class Library:
    def __init__(self) -> None:
        self._sources: dict[str, Gathered] = {}
        self._given: list[str] = []
        self._rankings: list[list[str]] = []

    def __len__(self) -> int:
        return len(self._sources)

    @property
    def size(self) -> int:
        """It grows with every new source and every new snippet."""
        return sum(
            len(text or "")
            for each in self._sources.values()
            for text in (each.url, each.page, *each.snippets)
        )

    def give(self, source: Gathered) -> None:
        """Take in a page or a file that the caller named. These rank first."""
        self._given.append(key := canonical(source.url))
        self._sources[key] = source

    def add(self, query: str, hits: Iterable[Hit]) -> None:
        """Take in one request's results."""
        self._rankings.append(ranking := [])
        for hit in hits:
            key, snippet = canonical(hit.url), hit.snippet.strip()
            source = self._sources.setdefault(key, Gathered(hit.url, hit.title, hit.date, hit.last_updated))
            ranking.append(key)
            source.queries.append(query)
            if snippet and not any(snippet in known for known in source.snippets):
                source.snippets = [*(known for known in source.snippets if known not in snippet), snippet]

    def ranked(self) -> list[Gathered]:
        """Every search's first result, then every second one, and so on: any prefix is a fair sample."""
        keys = (key for rank in zip_longest(*self._rankings) for key in rank if key)
        return [self._sources[key] for key in dict.fromkeys([*self._given, *keys])]

    def as_evidence(self) -> dict[str, Source]:
        """By canonical URL."""
        return {
            key: Source(source.text, source.url, source.title, source.date or "")
            for key, source in self._sources.items()
        }

    def for_prompt(self, question: str) -> list[Json]:
        """The sources within the prompt budget, less those that only repeat others."""
        ranked, texts = self.ranked(), []
        for source in ranked:
            given = canonical(source.url) in self._given
            limit = max(_GIVEN_CHARS // len(self._given), _PAGE_CHARS) if given else _PAGE_CHARS
            texts.append(source.passages(limit) if source.page else source.text)
        queries = [" ".join([question, *source.queries]) for source in ranked]
        return [
            present(
                url=each.url, title=each.title[:300], date=each.date, updated=each.last_updated, text=text
            )
            for each, text in zip(ranked, excerpts.choose(texts, queries, _PROMPT_CHARS), strict=True)
            if text or not each.text
        ]
