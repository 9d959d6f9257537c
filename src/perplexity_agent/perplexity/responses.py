"""Responses as types. Parsing checks the shape, and puts up with null and unknown members."""

import re
from dataclasses import dataclass
from typing import Any

from perplexity_agent.core.errors import Cancelled, UpstreamError
from perplexity_agent.core.text.clean import shorten
from perplexity_agent.core.text.jsontext import Json, loads, member, objects, present, string

RUN_ID = re.compile(r"[A-Za-z0-9_-]{1,128}")


def malformed(what: str) -> UpstreamError:
    return UpstreamError(
        f"Perplexity's reply {what}. Try again; if it persists, check PERPLEXITY_BASE_URL and any proxy."
    )


@dataclass(frozen=True)
class Hit:
    """One retrieved page. In a run, citation markers refer to its `id`."""

    url: str
    title: str = ""
    snippet: str = ""
    date: str | None = None
    last_updated: str | None = None
    id: int | None = None

    @classmethod
    def parse_all(cls, results: Any) -> list["Hit"]:
        return [
            cls(
                string(result, "url"),
                string(result, "title"),
                string(result, "snippet"),
                string(result, "date") or None,
                string(result, "last_updated") or None,
                result["id"] if type(result.get("id")) is int else None,
            )
            for result in objects(results)
            if string(result, "url")
        ]

    def to_json(self) -> Json:
        return present(
            title=self.title,
            url=self.url,
            snippet=self.snippet,
            date=self.date,
            last_updated=self.last_updated,
        )


@dataclass(frozen=True)
class SearchResults:
    id: str
    hits: list[Hit]

    @classmethod
    def parse(cls, body: Any) -> "SearchResults":
        results = body.get("results", "absent") if isinstance(body, dict) else "absent"
        if not isinstance(results, list | None) or (results and not objects(results)):
            raise malformed("has no list of results")
        return cls(string(body, "id"), Hit.parse_all(results))

    def to_json(self) -> Json:
        return {"id": self.id, "results": [hit.to_json() for hit in self.hits]}


@dataclass(frozen=True)
class Run:
    """An Agent response. `body` is kept whole, so that items which we do not know pass through."""

    id: str
    status: str
    body: Json

    @classmethod
    def parse(cls, body: Any) -> "Run":
        run_id, status = string(body, "id"), string(body, "status")
        if not (RUN_ID.fullmatch(run_id) and status and isinstance(body.get("output"), list | None)):
            raise malformed("is not an Agent response")
        return cls(run_id, status, body)

    @property
    def finished(self) -> bool:
        return self.status not in ("queued", "in_progress", "cancelling")

    @property
    def delivered(self) -> bool:
        """It ran to an end that has output and a bill."""
        return self.status in ("completed", "incomplete")

    def items(self, *types: str) -> list[Json]:
        return [item for item in objects(self.body.get("output")) if item.get("type") in types]

    @property
    def text(self) -> str:
        parts = (part for message in self.items("message") for part in objects(message.get("content")))
        return "".join(string(part, "text") for part in parts if part.get("type") == "output_text")

    def json(self) -> Any:
        """The structured output. Raises `ValueError` if it is not JSON."""
        text = self.text.strip()
        return loads(text.removeprefix("```json").strip("`") if text.startswith("```") else text)

    @property
    def hits(self) -> list[Hit]:
        searches = self.items("search_results", "people_search_results")
        found = [hit for item in searches for hit in Hit.parse_all(item.get("results"))]
        read = [
            hit for item in self.items("fetch_url_results") for hit in Hit.parse_all(item.get("contents"))
        ]
        return found + read

    @property
    def cost(self) -> float | None:
        """None means unknown, which is not zero."""
        cost = member(self.body, "usage", "cost", "total_cost")
        return float(cost) if type(cost) in (int, float) and 0 <= cost < 1e6 else None

    @property
    def incomplete_reason(self) -> str:
        return shorten(string(self.body, "incomplete_details", "reason"), 100) or "no reason given"

    def check(self) -> None:
        """Raise if the run failed or was cancelled, which upstream reports under HTTP 200."""
        if self.status == "cancelled":
            raise Cancelled("The run was cancelled at Perplexity. Call again to start a new one.")
        if self.status == "failed":
            raise run_failed(self.body.get("error"))


def run_failed(error: Any) -> UpstreamError:
    kind = string(error, "code") or string(error, "type")
    reason = (error if isinstance(error, str) else string(error, "message")) or "no reason given"
    return UpstreamError(
        f"Perplexity's run failed: {shorten(f'{reason} ({kind})' if kind else reason, 400)}. "
        "Rephrase the request or try another model; a new call is a new purchase."
    )
