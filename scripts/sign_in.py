"""Signs in with the SDK's own client through a real OpenID provider on loopback, and calls a tool.

    python -m scripts.sign_in

It needs Node and npm, and installs `oidc-provider` in `.tools`. The exit status is 1 if a check fails.
"""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import jwt
import mcp
from mcp.client.oauth import BrowserAuth

from perplexity_agent.testing import Simulator
from tests.support.http import Client, records
from tests.support.process import COMMAND
from tests.support.shared import ROOT

PACKAGE = "oidc-provider@9.16.1"
SEARCH = ("perplexity_search", {"query": "heat pumps"})


@contextmanager
def started(command, announcement, **options):
    """Gives the process, and the words that follow its announcement."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes, **options) as process:
        try:
            said = []
            for line in process.stdout:
                if line.startswith(announcement):
                    break
                said.append(line)
            else:
                sys.exit("".join(said))
            yield process, line.removeprefix(announcement).split()
        finally:
            process.terminate()


def providers():
    folder = ROOT / ".tools" / "oidc"
    if not (folder / "node_modules").exists():
        options = ["--silent", "--no-save", "--no-package-lock", "--ignore-scripts", "--prefix", folder]
        subprocess.run(["npm", "install", *options, PACKAGE], check=True)
    return started(["node", shutil.copy(ROOT / "scripts" / "provider.mjs", folder)], "issuers")


async def fill_in_the_forms(url):
    """Does in a browser's place what a person would: logs in as ada, then consents."""
    async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as browser:
        page = await browser.get(url)
        while prompt := re.search(r'name="prompt" value="(\w+)"', page.text):
            page = await browser.post(page.url, data={"prompt": prompt[1], "login": "ada", "password": "any"})
        page.raise_for_status()


def check(what, passed):
    print("ok  " if passed else "FAIL", what)
    return passed


async def checks(url, issuer, other_issuer, provider, audit_file):
    browsing, passed = [], []

    async def open_url(address):
        browsing.append(asyncio.create_task(fill_in_the_forms(address)))

    auth = BrowserAuth("sign-in check", open_url=open_url)
    for mode in ("auto", "legacy"):
        async with asyncio.timeout(60), mcp.Client(url, auth=auth, mode=mode) as client:
            found = json.loads((await client.call_tool(*SEARCH)).content[0].text).get("results")
            owner = records(audit_file, "tool_call")[-1]["owner"]
            what = f"{client.protocol_version}: ada signs in and searches"
            passed.append(check(what, bool(found) and owner == "oauth:ada"))
    await asyncio.gather(*browsing)

    async with httpx2.AsyncClient(trust_env=False) as web:

        async def issued(by=issuer, client="lasting", **changes):
            form = {"grant_type": "client_credentials", "scope": "perplexity", "resource": url} | changes
            return (await web.post(f"{by}/token", data=form, auth=(client, "secret"))).json()["access_token"]

        good = await issued()
        cases = [
            ("a program's token", good, 200),
            ("an expired token", await issued(client="brief"), 401),
            (
                "an unsigned token",
                jwt.encode(jwt.decode(good, options={"verify_signature": False}), None, "none"),
                401,
            ),
            ("a token for another audience", await issued(resource="https://other.example/mcp"), 401),
            ("a token from another issuer", await issued(by=other_issuer), 401),
            ("a token without the scope", await issued(scope=""), 403),
        ]
        provider.terminate()
        await asyncio.sleep(1.5)  # Until the brief token has expired.
        for what, token, status in cases:
            got = await Client(web, url, token).status()
            passed.append(check(f"with the provider stopped, {what} gets {got}", got == status))
    return all(passed)


def main():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}/mcp"
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1,localhost"
    with ExitStack() as stack:
        folder, simulator = Path(stack.enter_context(TemporaryDirectory())), stack.enter_context(Simulator())
        provider, (issuer, other_issuer) = stack.enter_context(providers())
        settings = {
            "API_KEY": simulator.key,
            "BASE_URL": simulator.url,
            "HTTP_PORT": port,
            "HTTP_PUBLIC_URL": url,
            "OAUTH_ISSUER": issuer,
            "AUDIT_LOG_PATH": folder / "audit.jsonl",
        }
        env = {"HOME": str(folder)} | {f"PERPLEXITY_{name}": str(value) for name, value in settings.items()}
        stack.enter_context(started([*COMMAND, "--transport", "http"], "Serving", env=env, cwd=folder))
        return not asyncio.run(checks(url, issuer, other_issuer, provider, folder / "audit.jsonl"))


if __name__ == "__main__":
    sys.exit(main())
