"""An upstream that costs next to nothing: a process that answers every request with a recorded body."""

import asyncio
import json
import re
import subprocess
import sys
from contextlib import contextmanager, suppress

from tests.support.shared import ROOT, SHARED

RECORDINGS = SHARED / "perplexity-recordings"


@contextmanager
def upstream(scale=1):
    """Yields its URL. `scale` multiplies the length of the search's snippets."""
    if not RECORDINGS.exists():
        sys.exit("Skipped: ../shared/perplexity-recordings is absent.")
    command = [sys.executable, "-m", "benchmarks.replay", str(scale)]
    with subprocess.Popen(
        command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield f"http://127.0.0.1:{process.stdout.readline().strip()}"


def reply(content_type, body):
    return b"HTTP/1.1 200 OK\r\ncontent-type: %b\r\ncontent-length: %d\r\n\r\n%b" % (
        content_type,
        len(body),
        body,
    )


async def serve(scale):
    search = json.loads((RECORDINGS / "search-allowlist.json").read_bytes())["response"]["body"]
    for result in search["results"]:
        result["snippet"] *= scale
    found = reply(b"application/json", json.dumps(search, ensure_ascii=False).encode())
    answer = reply(b"text/event-stream", (RECORDINGS / "agent-fast-stream.sse").read_bytes())

    async def converse(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                writer.write(found if head.startswith(b"POST /search") else answer)

    server = await asyncio.start_server(converse, "127.0.0.1")
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
