"""Asks a model with no tools for JSON, and falls back when the configured model has been retired."""

from dataclasses import dataclass
from typing import Any

from perplexity_agent.core.errors import InvalidArguments
from perplexity_agent.core.text.jsontext import Json
from perplexity_agent.jobs.buyer import Buyer
from perplexity_agent.perplexity import prices
from perplexity_agent.perplexity.requests import AgentRequest
from perplexity_agent.perplexity.responses import Run

FALLBACK_MODEL = "perplexity/sonar"


@dataclass(frozen=True)
class Task:
    name: str
    instructions: str
    schema: Json


class Writer:
    def __init__(self, buyer: Buyer, model: str | None = None) -> None:
        """With no `model`, it is `PERPLEXITY_SYNTHESIS_MODEL`."""
        self.buyer = buyer
        self._model = model or buyer.settings.synthesis_model
        self._may_fall_back = model is None and self._model != FALLBACK_MODEL

    def least_estimate(self) -> float:
        """What `write` reserves, before its input is counted."""
        return prices.of_run(AgentRequest.structured(self._model, "", "", "", {}))

    async def write(self, step: str, task: Task, data: Any) -> Run:
        request = AgentRequest.structured(self._model, task.instructions, data, task.name, task.schema)
        try:
            return await self.buyer.run(f"{step} by {self._model}", request, narrate=False)
        except InvalidArguments as error:
            if not (self._may_fall_back and self._model in error.message):
                raise
        self.buyer.job.warn(
            f"{self._model} is no longer served, so {FALLBACK_MODEL} was used. Update "
            "PERPLEXITY_SYNTHESIS_MODEL."
        )
        self._model, self._may_fall_back = FALLBACK_MODEL, False
        return await self.write(step, task, data)
