import asyncio

import pytest

from perplexity_agent.core.text.counts import dollars
from perplexity_agent.perplexity import prices
from perplexity_agent.perplexity.requests import AgentRequest
from perplexity_agent.testing import Script


async def test_the_budget_warns_then_refuses_then_turns_with_the_day(perplexity, start):
    product = await start(daily_budget_usd=0.025)
    results = [await product.call("perplexity_search", query="q") for _ in range(5)]
    assert ["warnings" in result for result in results] == [False, False, False, True, True]
    error = await product.error("perplexity_search", query="q")
    assert error["code"] == "budget_exceeded"
    assert all(words in error["message"] for words in ("$0.025", "00:00 UTC", "PERPLEXITY_DAILY_BUDGET_USD"))
    assert len(perplexity.requests) == 5
    product.clock.advance(error["retry_after_s"] + 1)
    await product.call("perplexity_search", query="q")
    history = (await product.service.budget.summary(2)).by_day.values()
    assert [(day.usd, day.requests) for day in history] == [(0.025, 5), (0.005, 1)]


async def test_a_reservation_fits_the_request_and_is_settled(perplexity, start):
    product = await start(daily_budget_usd=0.5)
    assert (await product.error("sonar_ask", question="q", model="high"))["code"] == "budget_exceeded"
    await product.call("responses_create", input="tidal", effort="high", max_steps=2, max_output_tokens=1000)
    day = await product.service.budget.summary(1)
    assert (day.total_usd, day.unsettled_usd) == (perplexity.billed_usd, 0)


async def test_runs_in_flight_count_against_the_budget(perplexity, start):
    perplexity.run_s = 60
    product = await start(
        daily_budget_usd=2.5 * prices.of_run(AgentRequest("q0", effort="fast")), job_wait_s=0.2
    )
    results = await asyncio.gather(*(product.result("sonar_ask", question=f"q{n}") for n in range(4)))
    assert [result.failed for result in results] == [False, False, True, True]


async def test_each_search_attempt_that_may_be_billed_is_booked(perplexity, product):
    perplexity.script("search", Script(delivery="drop"), Script(500))
    result = await product.call("perplexity_search", query="q")
    assert result["usage"]["cost"]["total_cost"] == await product.spent() == perplexity.billed_usd == 0.01


@pytest.mark.parametrize(
    ("effort", "seen_up_to"), [("fast", 0.002), ("low", 0.004), ("medium", 0.025), ("high", 0.9)]
)
def test_estimates_cover_the_costs_that_have_been_seen(effort, seen_up_to):
    assert seen_up_to <= prices.of_run(AgentRequest("q", effort=effort)) <= 10 * seen_up_to


def test_the_dearest_model_of_a_chain_and_attachments_set_the_estimate():
    def estimate(*models, content="q"):
        return prices.of_run(AgentRequest([{"role": "user", "content": content}], models=models))

    assert estimate("openai/gpt-6-luna") < estimate("openai/gpt-6-luna", "new/model") == estimate("new/model")
    assert estimate("new/model", content=[{"type": "input_file"}]) > estimate("new/model")


def test_dollars():
    assert [dollars(amount) for amount in (0, 0.005, 0.1, 1234.567)] == [
        "$0.00",
        "$0.005",
        "$0.10",
        "$1,234.57",
    ]
