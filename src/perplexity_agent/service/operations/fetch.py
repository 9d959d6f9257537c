"""`fetch_url`."""

import asyncio
from typing import Annotated, Self

from pydantic import Field, model_validator

from perplexity_agent.core.errors import Error
from perplexity_agent.core.results import Flag, Problem
from perplexity_agent.core.results import pages as results
from perplexity_agent.core.results.pages import Pages
from perplexity_agent.core.settings import Settings
from perplexity_agent.core.text.passages import select
from perplexity_agent.service.arguments import Request
from perplexity_agent.service.fields import ONE_OR_MANY, Text, Url
from perplexity_agent.service.operation import WEB_TEXT, Operation
from perplexity_agent.web.page import Page
from perplexity_agent.web.reader import Reader, flags_of

_PASSAGE_CHARS = 8000


class FetchUrl(Request):
    url: Url | None = Field(default=None, kw_only=False)
    urls: Annotated[list[Url], ONE_OR_MANY] = Field(default=[])
    max_urls: int = Field(default=10, ge=1, le=10, description="More URLs than this are refused.")
    query: Text | None = Field(default=None, description="Return only the passages that best match this.")

    @property
    def wanted(self) -> list[str]:
        return list(dict.fromkeys([self.url, *self.urls] if self.url else self.urls))

    @model_validator(mode="after")
    def _names_some_pages(self) -> Self:
        if not self.wanted:
            raise ValueError("give url or urls")
        if len(self.wanted) > self.max_urls:
            raise ValueError(
                f"there are {len(self.wanted)} URLs and max_urls is {self.max_urls}; split the call"
            )
        return self


async def _fetch(given: FetchUrl, reader: Reader, settings: Settings) -> Pages:
    outcomes = await reader.read_all(given.wanted)
    pages = [page for page in outcomes.values() if isinstance(page, Page)]
    failures = {url: error for url, error in outcomes.items() if isinstance(error, Error)}
    errors = [Problem.of(url, error) for url, error in failures.items()]
    if not pages:
        first = next(iter(failures.values()))
        if len(failures) == 1:
            raise first
        raise type(first)(
            f"All {len(failures)} URLs failed; see `errors`. The first: {first.message}",
            errors=[each.to_json() for each in errors],
        )
    room = min(_PASSAGE_CHARS, settings.max_tool_output_chars * 2 // 3 // len(pages))
    contents = await asyncio.to_thread(
        lambda: [_content(page, given.query, max(room, 500)) for page in pages]
    )
    return Pages(contents=contents, errors=errors).flagged(flag for page in pages for flag in flags_of(page))


def _content(page: Page, query: str | None, room: int) -> results.Page:
    text, warnings = page.text, list(page.warnings)
    if query and not (text := select(page.text, query, room)):
        text = page.text[:room]
        warnings.append("Nothing on the page matches the query, so this is its opening.")
    return results.Page(
        url=page.url,
        final_url=page.final_url,
        title=page.title,
        content_type=page.content_type,
        injection_flags=[Flag(**vars(flag)) for flag in page.injection_flags],
        warnings=warnings,
        text=text,
    )


FETCH = Operation(
    "fetch_url",
    "Read pages",
    FetchUrl,
    _fetch,
    "Read up to 10 public web pages or PDFs as clean Markdown, without navigation or hidden text. Use it to "
    "follow a citation; on a long page, give query to get just the relevant passages. It runs no JavaScript. "
    "A few seconds; free." + WEB_TEXT,
    activity="fetching",
)
