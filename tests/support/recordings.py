"""Exchanges that were captured from the live API."""

import json

import pytest

from perplexity_agent.testing import Script
from tests.support.shared import SHARED, shared


def each(*patterns):
    """Parametrises a test by the `name` of every recording that matches."""
    names = sorted(
        path.stem for glob in patterns for path in (SHARED / "perplexity-recordings").glob(f"{glob}.json")
    )
    return pytest.mark.parametrize("name", names or ["absent"])


def load(name):
    folder = shared("perplexity-recordings")
    exchange = json.loads((folder / f"{name}.json").read_text("utf-8"))
    response = exchange["response"]
    if "body_file" in response:
        response["body"] = (folder / response["body_file"]).read_bytes()
    return exchange["request"], response


def replay(name):
    _, response = load(name)
    return Script(status=response["status"], body=response["body"], headers=response.get("headers") or {})
