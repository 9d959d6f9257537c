"""The calls that Spaces make, all through the pipeline.

Page text goes only to `write`, whose model has no tools. `search` and `research` get the user's own words.
"""

import re
from dataclasses import dataclass, replace

from perplexity_agent.core.calls import FLAGS, PERSON, Event, Progress, Sink
from perplexity_agent.core.errors import InvalidArguments, RateLimited, UpstreamError
from perplexity_agent.core.text.clean import shorten
from perplexity_agent.core.text.jsontext import Json, dumps, loads, member, objects, present, string
from perplexity_agent.core.text.urls import is_web
from perplexity_agent.jobs.structured import FALLBACK_MODEL
from perplexity_agent.service.runtime import Runtime
from perplexity_agent.store.jobs import JobRecord
from perplexity_agent.store.spaces import Body, Source
from perplexity_agent.tui.spaces.prompts import Prompt

_RESULTS = 8
_OUTPUT_TOKENS = 16_384
_RATE_PATIENCE_S = 300
_TITLE_CHARS = 200
_OPENINGS = {
    "perplexity_search": "searching",
    "fetch_url": "fetching the page",
    "deep_research": "planning the searches",
    "responses_create": "asking the model",
}
_BARE_HOST = re.compile(r"(?:[\w-]+(?:\.[\w-]+)+|localhost)(?::\d+)?(?:[/?#]\S*)?")


@dataclass(frozen=True)
class Found:
    results: list[Source]
    flags: list[Json]
    warnings: list[str]


@dataclass(frozen=True)
class Written:
    text: str
    complete: bool
    warnings: list[str]

    def listed(self, name: str) -> list[Json]:
        """The objects in one array of a JSON reply; none if the reply is anything else."""
        try:
            return objects(member(loads(self.text[self.text.find("{") : self.text.rfind("}") + 1]), name))
        except ValueError:
            return []


def web_address(typed: str) -> str:
    if _BARE_HOST.fullmatch(typed):
        return f"https://{typed}"
    if not is_web(typed):
        raise InvalidArguments(f"{shorten(typed, 60)} is not a web address. Give an http or https URL.")
    return typed


def flags_in(result: Json) -> list[Json]:
    return objects(member(result, "security_flags", FLAGS))


class Errands:
    def __init__(self, runtime: Runtime, sink: Sink = lambda _: None) -> None:
        self._runtime = runtime
        self._sink = sink

    async def search(self, query: str) -> Found:
        result = await self._call("perplexity_search", {"query": query, "max_results": _RESULTS})
        results = [
            Source(_title(hit, hit["url"]), hit["url"], string(hit, "snippet"))
            for hit in objects(result.get("results"))
            if is_web(string(hit, "url"))
        ]
        return Found(results, flags_in(result), result.get("warnings", []))

    async def fetch(self, url: str) -> tuple[Source, Body]:
        page = (await self._call("fetch_url", {"url": url}))["contents"][0]
        body = Body(page["text"], flags=page["injection_flags"], warnings=page.get("warnings", []))
        return Source(_title(page, page["final_url"]), page["final_url"]), body

    async def research(self, question: str) -> Json:
        return await self._call("deep_research", {"question": question})

    async def write(self, prompt: Prompt, data: Json) -> Written:
        model = self._runtime.settings.synthesis_model
        try:
            return await self._write(model, prompt, data)
        except InvalidArguments as error:
            if model == FALLBACK_MODEL or model not in error.message:
                raise
        written = await self._write(FALLBACK_MODEL, prompt, data)
        retired = (
            f"{model} is no longer served, so {FALLBACK_MODEL} wrote this. Update PERPLEXITY_SYNTHESIS_MODEL."
        )
        return replace(written, warnings=[*written.warnings, retired])

    async def _write(self, model: str, prompt: Prompt, data: Json) -> Written:
        schema = {"name": prompt.name, "schema": prompt.schema, "strict": True}
        arguments = present(
            model=model,
            instructions=prompt.instructions,
            input=dumps({"task": prompt.name, **data}),
            response_format=prompt.schema and {"type": "json_schema", "json_schema": schema},
            max_output_tokens=_OUTPUT_TOKENS,
            store=False,
        )
        result = await self._call("responses_create", arguments)
        if not (text := string(result, "output_text").strip()):
            raise UpstreamError("The model wrote nothing. Try again, or set PERPLEXITY_SYNTHESIS_MODEL.")
        return Written(text, result.get("status") == "completed", result.get("warnings", []))

    async def _call(self, tool: str, arguments: Json) -> Json:
        waited = 0.0
        while True:
            self._sink(Progress(_OPENINGS[tool]))
            try:
                return (await self._runtime.pipeline.call(tool, arguments, PERSON, self._relay)).unwrap()
            except RateLimited as error:
                wait = max(error.details.get("retry_after_s", _RATE_PATIENCE_S + 1), 1)
                if (waited := waited + wait) > _RATE_PATIENCE_S:
                    raise
            self._sink(Progress(f"waiting {wait:.0f} s for the rate limit"))
            await self._runtime.services.clock.sleep(wait)

    def _relay(self, event: Event) -> None:
        if event != Progress(JobRecord.progress):  # A new job's own word says less than our opening.
            self._sink(event)


def _title(page: Json, url: str) -> str:
    return shorten(string(page, "title").strip() or url, _TITLE_CHARS)
