"""Asks a model with no tools for JSON."""

from dataclasses import dataclass
from typing import Any

from perplexity_agent.core.text.jsontext import Json
from perplexity_agent.jobs.buyer import Buyer
from perplexity_agent.perplexity import prices
from perplexity_agent.perplexity.requests import AgentRequest
from perplexity_agent.perplexity.responses import Run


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
        self._may_fall_back = model is None

    def least_estimate(self) -> float:
        """What `write` reserves, before its input is counted."""
        return prices.of_run(AgentRequest.structured(self._model, "", "", "", {}))

    async def write(self, step: str, task: Task, data: Any) -> Run:
        request = AgentRequest.structured(self._model, task.instructions, data, task.name, task.schema)
        named = f"{step} by {self._model}"
        if self._may_fall_back:
            return await self.buyer.run_or_fall_back(named, step, request, narrate=False)
        return await self.buyer.run(named, request, narrate=False)
