"""Adds up what one call has cost."""

from typing import Any

from perplexity_agent.core.text.jsontext import Json, member


class Usage:
    def __init__(self) -> None:
        self._reported: Json = {}
        self._estimated = 0.0

    @property
    def total_cost(self) -> float:
        return round((member(self._reported, "cost", "total_cost") or 0) + self._estimated, 6)

    def add_reported(self, usage: Json) -> None:
        self._reported = _sum(self._reported, usage)

    def add_estimate(self, usd: float) -> None:
        self._estimated += usd

    def cost(self) -> Json:
        reported = self._reported.get("cost", {})
        return {**reported, "total_cost": self.total_cost, **({"estimated": True} if self._estimated else {})}

    def as_agent(self) -> Json:
        """In the Agent API's own shape."""
        return {**self._reported, "cost": self.cost()}

    def as_chat(self) -> Json:
        prompt, completion = (
            count if isinstance(count := self._reported.get(name), int) else 0
            for name in ("input_tokens", "output_tokens")
        )
        return {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "cost": {
                name: value for name, value in self.cost().items() if name in ("total_cost", "estimated")
            },
        }


def _sum(total: Any, more: Any) -> Any:
    if isinstance(total, dict) and isinstance(more, dict):
        return {name: _sum(total.get(name), more.get(name)) for name in {**total, **more}}
    if type(total) in (int, float) and type(more) in (int, float):
        return round(total + more, 6)
    if isinstance(total, list) and isinstance(more, list):
        return total + more
    return total if more is None else more
