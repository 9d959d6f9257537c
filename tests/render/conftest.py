import pytest

from perplexity_agent import AsyncClient
from tests.support.site import Site

HOSTILE = "<img src=x onerror=alert(1)></q></style><script>alert(2)</script>"
SOURCE = f"It lies by the sea {HOSTILE}. The reserve is home to 77 otters. Rangers count them every spring."


@pytest.fixture
async def audit(start):
    """A wrong figure, a true sentence, an uncited figure and a dead link, with markup posing as text."""
    with Site() as site:
        url, gone = site.add("/otters", SOURCE, content_type="text/plain"), site.url("/gone")
        document = (
            f"# Otters `{HOSTILE}`\n\nThe reserve is home to 87 otters [1].\n\n"
            "- **Rangers** count them every spring [1].\n\n"
            "Visits rose 40% [up](javascript:alert(3)) \uffff.\n\n"
            f"| Pond | Otters |\n|---|---|\n| North | 5 [2] |\n\n```\n{HOSTILE}\n```\n\n[1] {url}\n[2] {gone}"
        )
        product = await start(fetch_private_hosts=site.host)
        return await AsyncClient.on(product.service).verify(document)
