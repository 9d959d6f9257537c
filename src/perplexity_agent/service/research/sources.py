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

_PROMPT_CHARS = 80_000
_PAGE_CHARS = 6000
_LEAST_CHARS = 500


@dataclass
class Gathered:
    url: str
    title: str
    date: str | None
    snippets: list[str] = field(default_factory=list)
    queries: list[str] = field(default_factory=list)
    page: str | None = None
    """The page's own text, if it was read. It then takes the snippets' place."""

    @property
    def text(self) -> str:
        return self.page or "\n\n".join(self.snippets)

    def as_source(self) -> results.Source:
        snippet = "\n\n".join(self.snippets)
        return results.Source(
            title=self.title, url=self.url, snippet=snippet, date=self.date, read=bool(self.page)
        )

    def passages(self, limit: int) -> str:
        limit = min(limit, _PAGE_CHARS) if self.page else limit
        if len(text := self.text) <= limit:
            return text
        return select(text, " ".join(self.queries), limit) or text[:limit]


class Library:
    def __init__(self) -> None:
        self._sources: dict[str, Gathered] = {}
        self._rankings: list[list[str]] = []

    def __len__(self) -> int:
        return len(self._sources)

    def add(self, query: str, hits: Iterable[Hit]) -> bool:
        """Take in one search's results. True if any of their text is new."""
        news = False
        self._rankings.append(ranking := [])
        for hit in hits:
            key, snippet = canonical(hit.url), hit.snippet.strip()
            news |= key not in self._sources
            source = self._sources.setdefault(key, Gathered(hit.url, hit.title, hit.date))
            ranking.append(key)
            source.queries.append(query)
            if snippet and not any(snippet in known for known in source.snippets):
                source.snippets = [*(known for known in source.snippets if known not in snippet), snippet]
                news = True
        return news

    def ranked(self) -> list[Gathered]:
        """Every search's first result, then every second one, and so on: any prefix is a fair sample."""
        keys = (key for rank in zip_longest(*self._rankings) for key in rank if key)
        return [self._sources[key] for key in dict.fromkeys(keys)]

    def as_evidence(self) -> dict[str, Source]:
        """By canonical URL."""
        return {
            key: Source(source.text, source.url, source.title, source.date or "")
            for key, source in self._sources.items()
        }

    def for_prompt(self) -> list[Json]:
        """The sources within the prompt budget, which the long ones share evenly."""
        chosen = self.ranked()[: _PROMPT_CHARS // _LEAST_CHARS]
        left, texts = _PROMPT_CHARS, {}
        for done, source in enumerate(sorted(chosen, key=lambda source: len(source.text))):
            texts[source.url] = source.passages(left // (len(chosen) - done))
            left -= len(texts[source.url])
        return [
            present(url=each.url, title=each.title[:300], date=each.date, text=texts[each.url])
            for each in chosen
        ]
