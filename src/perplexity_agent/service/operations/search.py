"""`perplexity_search` and `people_search`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from perplexity_agent.core.results.answers import SearchResults
from perplexity_agent.jobs.buyer import Buyer
from perplexity_agent.perplexity import prices
from perplexity_agent.perplexity.requests import SearchRequest
from perplexity_agent.service.arguments import Request
from perplexity_agent.service.fields import COMMAS, Country, DatedFilters, Query, two_letters
from perplexity_agent.service.operation import WEB_TEXT, Operation

SEARCH_USD = prices.of_search(SearchRequest(""))
Language = Annotated[str, AfterValidator(two_letters), AfterValidator(str.lower)]


class PlainSearch(Request):
    query: Query = Field(kw_only=False)
    max_results: int = Field(default=5, ge=1, le=20)
    max_tokens_per_page: int = Field(default=1024, ge=128, le=4096, description="Length of each snippet.")


class WebSearch(DatedFilters, PlainSearch):
    country: Country | None = Field(default=None, description="Two-letter code, such as US.")
    search_language_filter: Annotated[list[Language], Field(max_length=20), COMMAS] = Field(
        default=[], description="Two-letter codes, such as en."
    )
    search_type: Literal["web", "fast"] = "web"


async def _web(given: WebSearch, buyer: Buyer) -> SearchResults:
    request = SearchRequest(
        given.query,
        given.max_results,
        given.max_tokens_per_page,
        given.search_type,
        given.filters(),
        given.country,
        tuple(given.search_language_filter),
    )
    return await _buy(request, buyer)


async def _people(given: PlainSearch, buyer: Buyer) -> SearchResults:
    return await _buy(
        SearchRequest(given.query, given.max_results, given.max_tokens_per_page, "people"), buyer
    )


async def _buy(request: SearchRequest, buyer: Buyer) -> SearchResults:
    reply = await buyer.search("search", request)
    return SearchResults(id=reply.id, results=[hit.as_source() for hit in reply.results], usage=buyer.usage)


SEARCH = Operation(
    "perplexity_search",
    "Search the web",
    WebSearch,
    _web,
    "Search the web and get ranked pages (title, URL, snippet, date), with no model-written answer. Use it "
    "to find sources that you will read yourself; for a direct answer use sonar_ask. Up to 20 results. About "
    "1 s. Costs $0.005, or $0.001 with search_type fast." + WEB_TEXT,
    activity="searching",
    paid=True,
    quick=True,
)
SEARCH_PEOPLE = Operation(
    "people_search",
    "Search for people",
    PlainSearch,
    _people,
    "Find public professional profiles by name, role or employer. Returns up to 20 ranked pages. About 1 s "
    "and $0.005." + WEB_TEXT,
    activity="searching",
    paid=True,
    quick=True,
)
