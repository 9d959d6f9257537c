"""One piece of research, round by round. Each search and each draft is a saved step of its job."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from perplexity_agent.claims import Case
from perplexity_agent.core.errors import Error
from perplexity_agent.core.results import Flag, SecurityFlags
from perplexity_agent.core.results.research import Findings, Gathered, Validation
from perplexity_agent.core.text.clean import clean
from perplexity_agent.core.text.counts import counted
from perplexity_agent.core.text.jsontext import Json, present
from perplexity_agent.core.text.passages import select
from perplexity_agent.jobs.buyer import FALLBACK_MODEL, Buyer, Writer
from perplexity_agent.perplexity import prices
from perplexity_agent.perplexity.requests import MAX_QUERY_BYTES, Filters, SearchRequest
from perplexity_agent.perplexity.responses import SearchReply
from perplexity_agent.service.judge import judge
from perplexity_agent.service.research import angles, validation, writing
from perplexity_agent.service.research.sources import Library
from perplexity_agent.service.safety import make_safe
from perplexity_agent.store.offloads import Offloads
from perplexity_agent.web.reader import Reader, flags_of

_MODELS = {"sonar": FALLBACK_MODEL, "sonar-pro": None}
_KEPT_PAGE_CHARS = 400_000
_NOTHING_FOUND = (
    "The searches found no sources, so no report was written. Loosen the filters or reword the question."
)


@dataclass(frozen=True)
class Brief:
    question: str
    num_subquestions: int = 4
    model: str = "sonar-pro"
    max_results: int = 5
    decompose: bool = False
    subquestions: tuple[str, ...] = ()
    judged: bool = False
    filters: Filters = field(default_factory=Filters)
    rounds: int = 1
    read_pages: int = 0


@dataclass
class _Edition:
    """A checked draft."""

    draft: writing.Draft
    claims: list[validation.Checked]
    summary: Validation
    warnings: list[str]

    @property
    def rejected(self) -> list[str]:
        return [claim.draft.claim for claim in self.claims if claim.flags]


class Investigation:
    def __init__(self, brief: Brief, buyer: Buyer, reader: Reader, offloads: Offloads) -> None:
        self._brief = brief
        self._buyer = buyer
        self._job = buyer.job
        self._reader = reader
        self._offloads = offloads
        self._writer = Writer(buyer, _MODELS.get(brief.model, brief.model))
        self._library = Library()
        self._searched: list[str] = []
        self._flags: list[Flag] = []

    async def run(self) -> Findings:
        await self._search(await self._job.once("plan", self._affordable_plan))
        if not self._library:
            nothing = writing.Draft(answer=_NOTHING_FOUND, open_questions=[self._brief.question], claims=[])
            return self._result(
                _Edition(nothing, [], validation.summarize(nothing, [], {}, ""), [_NOTHING_FOUND]), 0
            )
        await self._read_pages()
        try:
            edition = await self._write(1, None)
        except Error as error:
            raise await self._with_sources(error) from None
        rounds = 1
        while rounds < self._brief.rounds:
            queries = self._new([*edition.draft.open_questions, *edition.rejected])[
                : self._brief.num_subquestions
            ]
            try:
                if not (queries and await self._search(queries)):
                    break
                edition = await self._write(rounds + 1, edition)
            except Error as error:
                self._job.warn(
                    f"Round {rounds + 1} failed, so this is the report of round {rounds}. {error.message}"
                )
                break
            rounds += 1
        return self._result(edition, rounds)

    async def _affordable_plan(self) -> list[str]:
        """Searches are of little use if the budget would then refuse the report."""
        queries = await self._plan()
        searches = sum(prices.of_search(SearchRequest(query)) for query in queries)
        await self._buyer.budget.check(self._job.caller, searches + self._writer.least_estimate())
        return queries

    async def _plan(self) -> list[str]:
        brief = self._brief
        if brief.subquestions:
            return self._new(brief.subquestions)
        if brief.decompose and brief.num_subquestions > 1:
            self._job.report("planning")
            try:
                more = await writing.decompose(self._writer, brief.question, brief.num_subquestions - 1)
                return self._new([brief.question, *more])[: brief.num_subquestions]
            except (Error, ValueError) as error:
                reason = error.message if isinstance(error, Error) else "Its reply held no sub-questions."
                self._job.warn(f"Model decomposition failed, so the built-in plan was used. {reason}")
        year = datetime.fromtimestamp(self._buyer.clock.now(), UTC).year
        return self._new(angles.plan(clean(brief.question), brief.num_subquestions, year))

    def _new(self, queries: Iterable[str]) -> list[str]:
        """The queries that have not been searched yet, each once and within the API's size limit."""
        seen = {_gist(query) for query in self._searched} | {""}
        fresh = []
        for query in queries:
            # Scrubbed, as the saved plan will be: a query also names its saved step.
            query = (
                self._buyer.scrubber.text(query)
                .strip()[:4096]
                .encode()[:MAX_QUERY_BYTES]
                .decode(errors="ignore")
            )
            if _gist(query) not in seen:
                seen.add(_gist(query))
                fresh.append(query)
        return fresh

    async def _search(self, queries: list[str]) -> bool:
        """Search all at once. True if that brought any new text; an error only if every search failed."""
        done = 0

        async def search(query: str) -> SearchReply | Error:
            nonlocal done
            request = SearchRequest(query, self._brief.max_results, filters=self._brief.filters)
            try:
                found = await self._buyer.search(f"search {query}", request)
                return SearchReply.parse(self._buyer.scrubber.json(found.to_json()))
            except Error as error:
                return error
            finally:
                done += 1
                self._job.report(f"searched {done} of {len(queries)}")

        self._job.report(f"searched 0 of {len(queries)}")
        outcomes = dict(zip(queries, await asyncio.gather(*map(search, queries)), strict=True))
        failures = [outcome for outcome in outcomes.values() if isinstance(outcome, Error)]
        if len(failures) == len(queries):
            raise failures[0]
        if failures:
            self._job.warn(f"{len(failures)} of {len(queries)} searches failed. {failures[0].message}")
        self._searched += queries
        added = [
            self._library.add(query, found.results)
            for query, found in outcomes.items()
            if not isinstance(found, Error)
        ]
        return any(added)

    async def _read_pages(self) -> None:
        if not self._brief.read_pages:
            return
        if not self._reader.enabled:
            self._job.warn("read_pages was ignored, because fetch_url is switched off.")
            return
        best = self._library.ranked()[: self._brief.read_pages]

        async def read() -> Json:
            pages = await self._reader.read_all(source.url for source in best)
            return {
                url: {"problem": page.message}
                if isinstance(page, Error)
                else {
                    "text": await asyncio.to_thread(self._worth_keeping, page.text),
                    "flags": [flag.to_json() for flag in flags_of(page)],
                }
                for url, page in pages.items()
            }

        pages = await self._job.once("pages", read)
        for source in best:
            page = pages.get(source.url, {})
            self._flags += map(Flag.from_json, page.get("flags", []))
            # A paywall or a script's placeholder says less than the snippet does.
            if len(page.get("text", "")) >= min(len(source.text), 500) and page.get("text"):
                source.page = page["text"]
            else:
                problem = page.get("problem", "It has next to no text.")
                self._job.warn(f"{source.url} could not be read, so its snippet was used. {problem}")

    def _worth_keeping(self, text: str) -> str:
        if len(text) <= _KEPT_PAGE_CHARS:
            return text
        return select(text, " ".join(self._searched), _KEPT_PAGE_CHARS) or text[:_KEPT_PAGE_CHARS]

    async def _write(self, number: int, earlier: _Edition | None) -> _Edition:
        question, library = self._brief.question, self._library
        later = f", round {number}" if earlier else ""
        self._job.report(f"writing the report from {counted(len(library), 'source')}{later}")
        data = present(
            question=question,
            subquestions=self._searched,
            sources=await asyncio.to_thread(library.for_prompt),
            rejected_claims=earlier.rejected or None if earlier else None,
        )
        draft = await writing.synthesize(self._writer, f"report {number}", data)
        self._job.report(f"checking {counted(len(draft.claims), 'claim')}")
        retrieved = library.as_evidence()
        claims, warnings = await asyncio.to_thread(
            lambda: (
                [validation.check(claim, retrieved, question) for claim in draft.claims],
                validation.prose_warnings(draft, retrieved, question),
            )
        )
        if self._brief.judged:
            cases = [Case(claim.draft.claim, claim.sources) for claim in claims]
            verdicts = await judge(self._buyer, f"judge {number}", cases, [c.verdict for c in claims])
            for claim, verdict in zip(claims, verdicts or (), strict=False):
                claim.overrule(verdict)
        return _Edition(draft, claims, validation.summarize(draft, claims, retrieved, question), warnings)

    async def _with_sources(self, error: Error) -> Error:
        """The searches are paid for, so the error says where their results are."""
        with self._job.despite_storage():
            gathered = await make_safe(self._gathered(), self._buyer.scrubber)
            key = await self._offloads.put(self._job.caller.owner, gathered)
            message = f"{error.message} The sources are kept: call retrieve with the key {key}."
            return type(error)(message, **error.details, retrieve_key=key)
        return error

    def _gathered(self) -> Gathered:
        return Gathered(
            security_flags=SecurityFlags(possible_prompt_injection_patterns=self._flags),
            question=self._brief.question,
            subquestions=self._searched,
            sources=[source.as_source() for source in self._library.ranked()],
        )

    def _result(self, edition: _Edition, rounds: int) -> Findings:
        return Findings(
            **vars(self._gathered().warned(edition.warnings)),
            **edition.draft.model_dump(exclude={"claims"}),
            claims=[claim.as_result() for claim in edition.claims],
            validation_report=edition.summary,
            rounds=rounds,
            usage=self._buyer.usage,
        )


def _gist(query: str) -> str:
    return " ".join(query.casefold().split()).rstrip("?.") or query.strip()
