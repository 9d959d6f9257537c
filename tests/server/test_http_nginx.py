"""deploy/nginx.conf in front of the server, wherever nginx is installed."""

import asyncio
import shutil
import socket
import ssl
import threading
from contextlib import suppress

import httpx2
import pytest
import trustme

from perplexity_agent.testing import Script
from tests.support.http import ERAS, Client
from tests.support.product import eventually
from tests.support.shared import ROOT

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
EXAMPLE = ROOT / "deploy" / "nginx.conf"
NAME = "mcp.example.com"

pytestmark = pytest.mark.skipif(not NGINX, reason="nginx is not installed")


def configure(folder, port, upstream_port):
    """The example, with only its addresses and paths changed."""
    site = EXAMPLE.read_text()
    for written, local in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "127.0.0.1:8080": f"127.0.0.1:{upstream_port}",
        "/etc/ssl/perplexity-agent": str(folder),
        "/var/log/nginx": str(folder),
    }.items():
        assert written in site
        site = site.replace(written, local)
    spools = "".join(
        f"{each}_temp_path {folder};" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (path := folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ {spools}\n{site} }}"
    )
    return path


def accepts(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@pytest.fixture
async def proxied(serve, tmp_path):
    """The server, whose `url` and `web` go through nginx over verified TLS."""
    served = await serve(http_allowed_hosts=NAME)
    authority, trust = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(trust)
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "fullchain.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "privkey.pem")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    nginx = await asyncio.create_subprocess_exec(
        NGINX, "-e", "stderr", "-c", configure(tmp_path, port, served.port)
    )
    try:
        await eventually(lambda: accepts(port))
        async with httpx2.AsyncClient(
            verify=trust, trust_env=False, timeout=60, headers={"host": NAME}
        ) as web:
            served.web, served.url = web, f"https://127.0.0.1:{port}/mcp"
            yield served
    finally:
        nginx.terminate()
        await nginx.wait()


@pytest.mark.parametrize("era", ERAS)
async def test_progress_streams_through_nginx_over_tls(proxied, perplexity, era):
    release = threading.Event()
    perplexity.script("create", Script(until=release))
    stream = (await proxied.client(era=era)).follow("sonar_ask", question="Why?")
    assert (await anext(stream))["method"] == "notifications/progress"
    assert proxied.records("tool_call") == []
    release.set()
    assert [message async for message in stream][-1]["result"]["isError"] is False


async def test_nginx_passes_refusals_on_and_logs_no_token(proxied, tmp_path):
    token = proxied.tokens["ada"]
    stranger = Client(proxied.web, f"{proxied.url}?access_token={token}", "wrong")
    refused = await stranger.post("tools/list", headers={"x-forwarded-for": "203.0.113.9"})
    assert refused.status_code == 401 and "www-authenticate" in refused.headers
    assert proxied.records("refusal")[0]["peer"] == "127.0.0.1"
    assert await (await proxied.client()).status({"host": "evil.example"}) == 421

    await eventually(lambda: " 421 " in (tmp_path / "perplexity-agent.log").read_text())
    assert not any(token in log.read_text() for log in tmp_path.glob("*.log"))
