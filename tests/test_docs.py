"""The manual says what the product does."""

import re

import pytest

from perplexity_agent.settings import Settings, load
from perplexity_agent.tools.catalog import TOOLS
from scripts import reference
from tests.support.shared import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def samples(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def test_generated_files_are_up_to_date():
    for path, text in reference.files().items():
        assert path.read_text("utf-8") == text, f"run scripts/generate to update {path.name}"


def test_every_tool_has_its_section():
    assert [
        match[2] for match in reference.BLOCK.finditer((ROOT / "docs/tools.md").read_text("utf-8"))
    ] == list(TOOLS)


def test_the_example_settings_are_the_defaults(home):
    uncommented = re.sub("(?m)^# (?=PERPLEXITY_\\w+=)", "", (ROOT / ".env.example").read_text("utf-8"))
    (home / "example").write_text(uncommented)
    loaded = load(home / "example")
    assert (loaded.settings, loaded.warnings) == (Settings(), [])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_named_settings_exist(page):
    text = page.read_text("utf-8")
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
    assert {
        name.lower() for name in re.findall(r"\bPERPLEXITY_([A-Z_]+)", text)
    } <= Settings.model_fields.keys()


@pytest.mark.parametrize("page", ["docs/settings.md", "docs/architecture.md"])
def test_python_samples_run(page):
    [sample] = samples(page, "python")
    names = {}
    exec(sample, names)
    assert any(isinstance(value, Settings) for value in names.values())
