"""`scripts/audit`, against a stand-in for the advisory service."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from scripts import audit as script
from tests.support.shared import ROOT

FLAW = {
    "id": "TEST-1",
    "summary": "A made-up flaw",
    "affected": [
        {
            "package": {"name": "anyio", "ecosystem": "PyPI"},
            "ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "999"}]}],
        }
    ],
}


def audit(port):
    packages = [each for each in script.pinned() if each.name == "anyio"]
    return script.audit(packages, ["--vulnerability-service", "osv", "--osv-url", f"http://127.0.0.1:{port}"])


def test_the_sbom_lists_every_pin_with_its_hashes(tmp_path):
    script.write_sbom(script.pinned(), path := tmp_path / "sbom.json")
    components, pins = json.loads(path.read_text())["components"], (ROOT / "requirements.txt").read_text()
    assert len(components) == sum(line[0].isalpha() for line in pins.splitlines())
    for component in components:
        assert f"{component['name']}=={component['version']} " in pins
        assert component["hashes"][0]["content"] in pins


def test_an_unreachable_service_is_never_a_pass(capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert audit(closed.getsockname()[1]) == 2
    assert capsys.readouterr().out.startswith("NOT AUDITED")


@pytest.mark.parametrize(
    ("reply", "status", "said"), [({}, 0, "Passed"), ({"vulns": [FLAW]}, 1, "TEST-1 (fixed in 999)")]
)
def test_the_services_verdict_is_passed_on(capsys, reply, status, said):
    class Advisories(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    with HTTPServer(("127.0.0.1", 0), Advisories) as service:
        threading.Thread(target=service.handle_request, daemon=True).start()
        assert audit(service.server_port) == status
    assert said in capsys.readouterr().out
