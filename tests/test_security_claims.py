"""SECURITY.md may name only tests that exist."""

import ast
import re

from tests.support.shared import ROOT

PAGE = (ROOT / "SECURITY.md").read_text(encoding="utf-8")


def named(text):
    return re.findall(r"`([^`]+)::([^`]+)`", text)


def defined(path):
    body = ast.parse(path.read_bytes()).body if path.is_file() else []
    return {node.name for node in body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}


def test_every_named_test_exists():
    assert [f"{path}::{name}" for path, name in named(PAGE) if name not in defined(ROOT / path)] == []


def test_each_recommendation_names_a_test():
    rows = re.findall(r"^\| (N\d) \|(.*)", PAGE, re.MULTILINE)
    assert [number for number, row in rows if named(row)] == [f"N{number}" for number in range(1, 10)]
