"""Grounded answers in the shape of a chat completion, served by the Agent API."""

from perplexity_agent.answers.completion import Question, answer, route

__all__ = ["Question", "answer", "route"]
