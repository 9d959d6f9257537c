"""Estimates of what a request will cost, in USD. They are meant to err on the high side."""

from perplexity_agent.core.text.jsontext import objects, string
from perplexity_agent.perplexity.requests import AgentRequest, SearchRequest

# USD per million input and output tokens. The first name that is part of a model's id applies.
_TOKEN_PRICES = {
    "gpt-6-luna": (0.1, 0.5),
    "luna": (0.2, 1.2),
    "terra": (2, 12),
    "gpt-5.6-sol": (4, 20),
    "-sol": (2, 10),
    "gpt-5.5": (5, 30),
    "haiku-5": (0.1, 0.5),
    "haiku": (1, 5),
    "sonnet-5": (2, 10),
    "opus-5-5": (4, 20),
    "opus": (5, 25),
    "gemini": (2, 10),
    "grok": (2, 6),
    "perplexity/sonar": (0.25, 2.5),
    "perplexity/": (3, 15),
}
_UNKNOWN_MODEL = (10, 50)  # The dearest that is listed.
_PER_CALL = {
    "web_search": 0.0025,
    "fetch_url": 0.0035,
    "finance_search": 0.005,
    "people_search": 0.005,
    "image_search": 0.0025,
    "sandbox": 0.005,
    "mcp": 0.0,
}
_SANDBOX_CONTAINER = 0.03
_TOKENS_PER_STEP = 12_000  # A step's tool results and system prompt.
_TOKENS_OF_HISTORY = 20_000
_TOKENS_PER_ATTACHMENT = {"input_image": 2000, "input_file": 50_000}


def of_search(request: SearchRequest) -> float:
    return 0.001 if request.search_type == "fast" else 0.005


def of_run(request: AgentRequest) -> float:
    level = request.level
    paid_tools = request.tool_types & _PER_CALL.keys()
    steps = (request.max_steps or (level.steps if level else 1)) if paid_tools else 0
    tokens_in = _prompt_tokens(request) + steps * _TOKENS_PER_STEP
    tokens_out = request.output_cap or (level.output_tokens if level else 8192)
    prices = map(_token_prices, request.named_models or (level.model if level else "",))
    tokens = max(tokens_in * price_in + tokens_out * price_out for price_in, price_out in prices) / 1e6
    calls = steps * max((_PER_CALL[tool] for tool in paid_tools), default=0)
    return round(tokens + calls + _SANDBOX_CONTAINER * ("sandbox" in paid_tools), 5) or 0.00001


def _token_prices(model: str) -> tuple[float, float]:
    return next((prices for name, prices in _TOKEN_PRICES.items() if name in model), _UNKNOWN_MODEL)


def _prompt_tokens(request: AgentRequest) -> int:
    texts = [request.instructions or "", str(request.tools), str(request.json_schema)]
    tokens = _TOKENS_OF_HISTORY if request.previous_response_id else 0
    for item in [{"content": request.input}] if isinstance(request.input, str) else request.input:
        texts += [string(item, name) for name in ("content", "arguments", "output")]
        for part in objects(item.get("content")):
            texts.append(string(part, "text"))
            tokens += _TOKENS_PER_ATTACHMENT.get(part["type"], 0)
    return tokens + sum(len(text.encode("utf-8", "replace")) for text in texts) // 3
