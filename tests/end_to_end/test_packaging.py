"""The wheel, and what keeps it portable. `scripts/check-install` tries real installations."""

import ast
import os
import subprocess
import sys
import zipfile
from email import message_from_string

import pytest
from hatchling.builders.wheel import WheelBuilder

from perplexity_agent import __version__
from tests.support.shared import ROOT

SOURCE = ROOT / "src"
POSIX_ONLY = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The folder into which a fresh wheel has been unpacked."""
    folder = tmp_path_factory.mktemp("wheel")
    (built,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(built) as archive:
        archive.extractall(folder / "unpacked")
    return folder / "unpacked"


def files(folder):
    paths = (folder / "perplexity_agent").rglob("*")
    return {path.relative_to(folder).as_posix() for path in paths if path.is_file() and path.suffix != ".pyc"}


def test_the_wheel_holds_the_package_with_its_data_and_nothing_else(wheel):
    assert files(wheel) == files(SOURCE)
    assert files(wheel) >= {"perplexity_agent/py.typed", "perplexity_agent/testing/corpus.toml"}
    assert len(list(wheel.iterdir())) == 2


def test_the_wheel_declares_its_command_and_extras(wheel):
    info = wheel / f"perplexity_agent-{__version__}.dist-info"
    metadata = message_from_string((info / "METADATA").read_text(encoding="utf-8"))
    assert sorted(metadata.get_all("Provides-Extra")) == ["dev", "tui"]
    assert all("extra ==" in each for each in metadata.get_all("Requires-Dist") if each.startswith("textual"))
    assert "perplexity-agent = perplexity_agent.__main__:main" in (info / "entry_points.txt").read_text()


def test_the_wheels_package_runs_as_a_module(wheel):
    # Coverage would count this copy as a second, untested package.
    env = {name: value for name, value in os.environ.items() if not name.startswith("COVERAGE_")}
    env |= {"PYTHONPATH": str(wheel), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-v", "-m", "perplexity_agent", "--version"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert done.stdout == f"perplexity-agent {__version__}\n"
    assert str(wheel / "perplexity_agent" / "cli") in done.stderr


def test_no_module_needs_posix_to_be_imported():
    for path in SOURCE.rglob("*.py"):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = (
                    {node.module} if isinstance(node, ast.ImportFrom) else {each.name for each in node.names}
                )
                assert not names & POSIX_ONLY, path
