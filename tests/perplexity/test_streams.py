import asyncio
import json

import httpx2
from hypothesis import given
from hypothesis import strategies as st

from perplexity_agent.perplexity.bodies import read_events

EVENTS = st.lists(
    st.fixed_dictionaries({"type": st.sampled_from(["a", "b.c"]), "delta": st.text()}), max_size=5
)


@given(EVENTS, st.sampled_from(["\n", "\r\n", "\r"]), st.booleans(), st.lists(st.integers(0, 400)))
def test_events_survive_being_split_at_any_byte(events, newline, named, cuts):
    frames = [
        f"event: {event['type']}\n" * named + f"data: {json.dumps(event, ensure_ascii=False)}\n\n: ping\n\n"
        for event in events
    ]
    data = ("".join(frames) + "data: [DONE]\n\n").replace("\n", newline).encode()
    edges = [0, *sorted(cuts), max([len(data), *cuts])]

    async def chunks():
        for index in range(len(edges) - 1):
            yield data[edges[index] : edges[index + 1]]

    async def read():
        response = httpx2.Response(200, content=chunks(), request=httpx2.Request("GET", "http://localhost"))
        return [event async for event in read_events(response, 100_000)]

    assert asyncio.run(read()) == events
