"""The command line in this process, on the simulator."""

import io
import json
import logging

import pytest
from click.testing import CliRunner

from perplexity_agent.cli.main import main
from tests.support.site import Site


class Keyboard(io.BytesIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def machine(home, basics, monkeypatch):
    """The settings are in the environment, and the logging that a command sets up is undone."""
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE", "SSL_CERT_FILE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in basics.items():
        monkeypatch.setenv(f"PERPLEXITY_{name.upper()}", str(value))
    root, ours = logging.getLogger(), logging.getLogger("perplexity_agent")
    handlers, levels = root.handlers[:], (root.level, ours.level)
    yield
    logging.captureWarnings(False)
    root.handlers[:] = handlers
    root.setLevel(levels[0])
    ours.setLevel(levels[1])


@pytest.fixture
def cli():
    """Runs a command, and checks its exit status. Lower-case keywords are settings; None unsets one."""

    def run(*arguments, status=0, stdin=None, typed=None, terminal=False, **chosen):
        env = {
            name if name.isupper() else f"PERPLEXITY_{name.upper()}": None if value is None else str(value)
            for name, value in chosen.items()
        }
        if terminal:
            env |= {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
        result = CliRunner().invoke(
            main,
            list(map(str, arguments)),
            input=stdin if typed is None else Keyboard(typed.encode()),
            env=env,
            prog_name="perplexity-agent",
            catch_exceptions=False,
        )
        assert result.exit_code == status, result.output
        result.json = lambda: json.loads(result.stdout)
        return result

    return run


@pytest.fixture
def site(monkeypatch):
    with Site() as site:
        monkeypatch.setenv("PERPLEXITY_FETCH_PRIVATE_HOSTS", site.host)
        yield site
