"""`fetch_url`."""

import asyncio
from typing import Annotated, Self

from pydantic import Field, model_validator

from perplexity_agent.core.calls import FLAGS
from perplexity_agent.core.errors import Error
from perplexity_agent.core.text.jsontext import Json, present
from perplexity_agent.core.text.passages import select
from perplexity_agent.service.arguments import Arguments
from perplexity_agent.service.fields import ONE_OR_MANY, Text, Url
from perplexity_agent.service.tool import Call, Tool
from perplexity_agent.web.page import Page
from perplexity_agent.web.reader import flags_of

_PASSAGE_CHARS = 8000


class FetchUrl(Arguments):
    url: Url | None = None
    urls: Annotated[list[Url], ONE_OR_MANY] = Field([])
    max_urls: int = Field(10, ge=1, le=10, description="More URLs than this are refused.")
    query: Text | None = Field(None, description="Return only the passages that best match this.")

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


async def _fetch(call: Call, given: FetchUrl) -> Json:
    outcomes = await call.reader().read_all(given.wanted)
    pages = [page for page in outcomes.values() if isinstance(page, Page)]
    failures = {url: error for url, error in outcomes.items() if isinstance(error, Error)}
    errors = [{"url": url, **error.to_json()} for url, error in failures.items()]
    if not pages:
        first = next(iter(failures.values()))
        if len(failures) == 1:
            raise first
        raise type(first)(
            f"All {len(failures)} URLs failed; see `errors`. The first: {first.message}", errors=errors
        )
    room = min(_PASSAGE_CHARS, call.services.settings.max_tool_output_chars * 2 // 3 // len(pages))
    contents = await asyncio.to_thread(
        lambda: [_content(page, given.query, max(room, 500)) for page in pages]
    )
    flags = [flag for page in pages for flag in flags_of(page)]
    return present(
        security_flags={FLAGS: flags} if flags else None,
        contents=contents,
        errors=errors,
    )


def _content(page: Page, query: str | None, room: int) -> Json:
    text, warnings = page.text, list(page.warnings)
    if query and not (text := select(page.text, query, room)):
        text = page.text[:room]
        warnings.append("Nothing on the page matches the query, so this is its opening.")
    return present(
        url=page.url,
        final_url=page.final_url,
        title=page.title,
        content_type=page.content_type,
        injection_flags=[vars(flag) for flag in page.injection_flags],
        warnings=warnings or None,
        text=text,
    )


FETCH_URL = Tool(
    "fetch_url",
    "Read public web pages or PDFs as clean Markdown, without navigation or hidden text. Use it to follow a "
    "citation; on a long page, give query to get just the relevant passages. It runs no JavaScript. "
    "A few seconds; free.",
    FetchUrl,
    _fetch,
    scanned=False,
)
