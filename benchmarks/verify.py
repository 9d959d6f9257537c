"""Measures the CPU time of `verify` on a 50-page and a 5-page report, with sources on loopback.

    python -m benchmarks.verify

A page is 500 words. The sources hold the text of real web pages, and the time includes the workers'.
"""

import json
import random
import re
import resource
import subprocess
import tempfile
from html import escape
from itertools import cycle
from pathlib import Path

from benchmarks.rivals import table
from tests.support.process import COMMAND, environment
from tests.support.site import Site

TEXTS = Path(__file__).resolve().parents[2] / "shared" / "pages" / "truth.jsonl"
WORDS_A_PAGE, SOURCES_A_PAGE = 500, 3
PLAIN_SENTENCE = re.compile(r"(?<=\. )[A-Z][\w ,%$'’-]{60,220}\.(?= )")


def report(pages, site):
    """Every sentence is checked. Of three, one inherits, one cites a source, and one cites two."""
    texts = [json.loads(line)["text"] for line in TEXTS.read_text("utf-8").splitlines()]
    texts = [text for text in texts if len(PLAIN_SENTENCE.findall(text)) >= 3]
    chance, sources = random.Random(0), []
    for number, text in zip(range(pages * SOURCES_A_PAGE), cycle(texts)):
        body = "".join(f"<p>{escape(line)}</p>" for line in text.splitlines())
        url = site.add(f"/{pages}/{number}", f"<title>Article {number}</title><article>{body}</article>")
        sources.append((url, PLAIN_SENTENCE.findall(text)))
    paragraphs, words = [], 0
    while words < pages * WORDS_A_PAGE:
        own, other = len(paragraphs) % len(sources), chance.randrange(len(sources))
        first, second, third = chance.sample(sources[own][1], 3)
        paragraphs.append(f"{first} {second}[{own + 1}] {third}[{own + 1}][{other + 1}]")
        words += len(paragraphs[-1].split())
    listed = "\n".join(f"[{number}] {url}" for number, (url, _) in enumerate(sources, 1))
    return "\n\n".join([*paragraphs, "## Sources", listed])


def run(text, site, folder):
    """The result, the downloads, and the CPU seconds of the command and its workers."""
    (folder / "report.md").write_text(text)
    site.requests.clear()
    settings = environment(fetch_private_hosts=site.host, store_path=folder / "store.db")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        [*COMMAND, "verify", folder / "report.md", "--json"], env=settings, capture_output=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return json.loads(done.stdout), len(site.requests), seconds


def main():
    rows = []
    with Site() as site, tempfile.TemporaryDirectory() as folder:
        one = f"The pier is new. {site.add('/one', '<article><p>The pier is new.</p></article>')}"
        for name, text in [
            ("One sentence", one),
            ("5 pages", report(5, site)),
            ("50 pages", report(50, site)),
        ]:
            result, downloads, seconds = run(text, site, Path(folder))
            rows.append(
                [
                    name,
                    result["coverage"]["checked"],
                    result["summary"]["likely"],
                    downloads,
                    f"{seconds:.1f}",
                ]
            )
    table(["Report", "Checked", "Likely", "Downloads", "CPU seconds"], rows)


if __name__ == "__main__":
    main()
