"""`perplexity_search` and `people_search`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from perplexity_agent.core.text.jsontext import Json
from perplexity_agent.perplexity.requests import SearchRequest
from perplexity_agent.service.arguments import Arguments
from perplexity_agent.service.fields import COMMAS, Country, DatedFilters, Query, two_letters
from perplexity_agent.service.tool import Call, Tool, always

Language = Annotated[str, AfterValidator(two_letters), AfterValidator(str.lower)]


class PlainSearch(Arguments):
    query: Query
    max_results: int = Field(5, ge=1, le=20)
    max_tokens_per_page: int = Field(1024, ge=128, le=4096, description="Length of each snippet.")


class WebSearch(DatedFilters, PlainSearch):
    country: Country | None = Field(None, description="Two-letter code, such as US.")
    search_language_filter: Annotated[list[Language], Field(max_length=20), COMMAS] = Field(
        [], description="Two-letter codes, such as en."
    )
    search_type: Literal["web", "fast"] = "web"


async def _buy(call: Call, request: SearchRequest) -> Json:
    buyer = call.buyer()
    buyer.job.report("searching")
    results = await buyer.search("search", request)
    return {**results.to_json(), "usage": {"cost": buyer.usage.cost()}}


async def _web(call: Call, given: WebSearch) -> Json:
    request = SearchRequest(
        given.query,
        given.max_results,
        given.max_tokens_per_page,
        given.search_type,
        given.filters(),
        given.country,
        tuple(given.search_language_filter),
    )
    return await _buy(call, request)


async def _people(call: Call, given: PlainSearch) -> Json:
    return await _buy(
        call, SearchRequest(given.query, given.max_results, given.max_tokens_per_page, "people")
    )


PERPLEXITY_SEARCH = Tool(
    "perplexity_search",
    "Search the web and get ranked pages (title, URL, snippet, date), with no model-written answer. Use it "
    "to find sources that you will read yourself; for a direct answer use sonar_ask. About 1 s. Costs "
    "$0.005, or $0.001 with search_type fast.",
    WebSearch,
    _web,
    paid=always,
    quick=True,
)
PEOPLE_SEARCH = Tool(
    "people_search",
    "Find public professional profiles by name, role or employer. Returns ranked pages like "
    "perplexity_search. About 1 s. Costs about $0.005.",
    PlainSearch,
    _people,
    paid=always,
    quick=True,
)
