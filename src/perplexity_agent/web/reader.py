"""Reads pages on one caller's behalf, with that caller's rights."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from perplexity_agent.core.errors import Blocked, Error
from perplexity_agent.core.results import Flag
from perplexity_agent.core.text.scrub import Scrubber
from perplexity_agent.web.fetcher import Fetcher
from perplexity_agent.web.page import Page


@dataclass(frozen=True)
class Reader:
    fetcher: Fetcher
    scrubber: Scrubber
    report: Callable[[str], None]
    enabled: bool
    """False where `fetch_url` is switched off, which switches off all fetching."""
    allow_private: bool

    async def read_all(self, urls: Iterable[str]) -> dict[str, Page | Error]:
        """Each distinct URL's page, or why there is none. They are fetched side by side."""
        distinct, done = list(dict.fromkeys(urls)), 0

        async def read(url: str) -> Page | Error:
            nonlocal done
            try:
                if not self.enabled:
                    raise Blocked("Fetching is switched off here: fetch_url is not among the tools on offer.")
                page = await self.fetcher.fetch(url, allow_private=self.allow_private)
                # Redacted before anything cuts it into passages.
                return replace(page, text=self.scrubber.redact(page.text))
            except Error as error:
                return error
            finally:
                done += 1
                self.report(f"read {done} of {len(distinct)} pages")

        return dict(zip(distinct, await asyncio.gather(*map(read, distinct)), strict=True))


def flags_of(page: Page) -> list[Flag]:
    return [Flag(pattern=flag.pattern, url=page.url, excerpt=flag.excerpt) for flag in page.injection_flags]
