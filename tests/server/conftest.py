from contextlib import AsyncExitStack

import pytest

from perplexity_agent.server import logs
from perplexity_agent.server.tokens import TokenFile
from tests.support.http import Served


@pytest.fixture
async def serve(start, tmp_path):
    """Serves HTTP in this process. `bounds` are fields of `Bounds`, and other keywords go to `start`."""
    path = tmp_path / "tokens.json"
    tokens = {name: TokenFile(path).add(name) for name in ("ada", "bob")}
    async with AsyncExitStack() as stack:

        async def serve(bounds=None, **chosen):
            files = {"http_tokens_file": path, "audit_log_path": tmp_path / "audit.jsonl"}
            served = Served((await start(**files | {"http_port": 0} | chosen)).service, tokens)
            stack.enter_context(logs.while_serving("info", served.service.scrubber))
            stack.push_async_callback(served.aclose)
            return await served.start(**bounds or {})

        yield serve


@pytest.fixture
async def served(serve):
    return await serve()
