import pytest

from perplexity_agent import Client, Settings
from tests.support.site import Site

HOSTILE = "<img src=x onerror=alert(1)></q></style><script>alert(2)</script>"
SOURCE = f"It lies by the sea {HOSTILE}. The reserve is home to 77 otters. Rangers count them every spring."


@pytest.fixture(scope="session")
def audit(tmp_path_factory):
    """A wrong figure, a true sentence, an uncited figure and a dead link, with markup posing as text."""
    with Site() as site, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "*")
        url, gone = site.add("/otters", SOURCE, content_type="text/plain"), site.url("/gone")
        document = (
            f"# Otters `{HOSTILE}`\n\nThe reserve is home to 87 otters [1].\n\n"
            "- **Rangers** count them every spring [1].\n\n"
            "Visits rose 40% [up](javascript:alert(3)) \uffff.\n\n"
            f"| Pond | Otters |\n|---|---|\n| North | 5 [2] |\n\n```\n{HOSTILE}\n```\n\n[1] {url}\n[2] {gone}"
        )
        store = tmp_path_factory.mktemp("audit") / "store.db"
        with Client(Settings(fetch_private_hosts=site.host, store_path=store)) as client:
            return client.verify(document)
