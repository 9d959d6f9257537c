"""`history`, `ask -c`, `ask --file` and managing monitors from the shell."""

import base64
import subprocess

import pytest

from perplexity_agent.testing import Script
from tests.support.process import COMMAND

QUESTION = "What did the Lumen Bay station cost?"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def test_results_are_listed_searched_shown_exported_and_erased(cli, home):
    cli("search", "tidal power")
    answer = cli("ask", QUESTION, "--json").json()
    assert [line.split()[4] for line in cli("history").stdout.splitlines()] == [
        "sonar_ask",
        "perplexity_search",
    ]
    [entry] = cli("history", "lumen", "cost", "-n", "1", "--json", api_key=None).json()["history"]
    assert (entry["subject"], entry["sources"]) == (QUESTION, answer["citations"])
    assert cli("history", "show", entry["key"][:10], "--json").json() == answer
    assert cli("history", "--json", "show", entry["key"]).json() == answer
    cli("history", "show", entry["key"], "-o", "answer.md")
    assert answer["citations"][0] in (home / "answer.md").read_text()
    assert "Erased 1 result" in cli("history", "clear", entry["key"]).stdout
    assert "No such history entry" in cli("history", "show", entry["key"], status=1).stderr
    cli("history", "clear", typed="n\n", status=130)
    assert "Erased 1 result" in cli("history", "clear", typed="y\n").stdout


def test_a_shared_option_before_a_subcommand_does_not_make_it_a_query(cli, home):
    (home / "my.env").touch()
    cli("search", "clear skies")
    assert "clear skies" in cli("history", "--", "clear").stdout
    assert "clear skies" in cli("history", "-n", "1", "--env-file", "my.env", "clear").stdout
    assert "Erased 1 result" in cli("history", "--env-file", "my.env", "clear").stdout


def test_ask_continues_the_last_conversation(cli, perplexity):
    assert "no conversation" in cli("ask", "-c", "Why?", status=2).stderr
    first = cli("ask", QUESTION, "--json").json()
    cli("search", "something else")
    second = cli("ask", "-c", "And per year?", "--json").json()
    assert perplexity.received("create")[-1].body["previous_response_id"] == first["id"]
    del perplexity.runs[second["id"]]
    assert "no longer has" in cli("ask", "-c", "Why?").stderr
    replayed = perplexity.received("create")[-1].body["input"]
    assert [each["role"] for each in replayed] == ["user", "assistant", "user"]
    assert replayed[0]["content"] == "And per year?"


def test_files_are_attached_by_what_they_are(cli, perplexity, home):
    (home / "notes.txt").write_text("Le café coûte 3 €.", "utf-16")
    (home / "paper.bin").write_bytes(b"%PDF-1.7 ...")
    (home / "photo.jpg").write_bytes(PNG)
    perplexity.script("create", Script(text="Fine."))
    cli(
        "ask",
        "Compare",
        "-f",
        "notes.txt",
        "--file",
        "paper.bin",
        "-f",
        "photo.jpg",
        "-f",
        "-",
        stdin="piped",
    )
    [message] = perplexity.received("create")[0].body["input"]
    question, notes, paper, photo, piped = message["content"]
    assert (
        question["text"] == "Compare" and "Le café coûte 3 €." in notes["text"] and "piped" in piped["text"]
    )
    assert (
        paper["filename"] == "paper.pdf"
        and base64.b64decode(paper["file_data"].split(",")[-1])[:4] == b"%PDF"
    )
    assert photo["image_url"].startswith("data:image/png;base64,")


@pytest.mark.parametrize(
    ("data", "said"),
    [(b"", "is empty"), (bytes(range(256)) * 9, "not text"), (PNG + bytes(5 * 2**20), "over 5 MiB")],
    ids=["empty", "binary", "large"],
)
def test_a_file_that_cannot_be_attached_costs_nothing(cli, perplexity, data, said):
    assert said in cli("ask", "What?", "-f", "-", stdin=data, status=2).stderr
    assert not perplexity.requests


def test_a_file_that_holds_the_key_is_not_sent(cli, perplexity):
    assert "secrets" in cli("ask", "What?", "-f", "-", stdin=f"KEY={perplexity.key}", status=1).stderr
    assert not perplexity.requests


def test_monitors_are_added_listed_and_removed(cli):
    assert "every 30 min, for $0.24 a day" in cli("watch", "add", "search", "30m", "tidal", "power").stdout
    cli("watch", "add", "fetch", "1d", "example.com", "--space", "Work", api_key=None)
    assert "such as 30m" in cli("watch", "add", "fetch", "soon", "example.com", status=2).stderr
    listed = cli("watch", "list", "--json").json()["monitors"]
    assert [(each["space"], each["target"]) for each in listed] == [
        ("Home", "tidal power"),
        ("Work", "https://example.com"),
    ]
    cli("watch", "remove", 1)
    assert "no monitor 1" in cli("watch", "remove", 1, status=1).stderr
    assert cli("watch", "list").stdout.startswith("2: fetch https://example.com every 1 d")


def test_watch_needs_a_key_only_for_a_search(cli, site):
    cli("watch", "add", "fetch", "1d", site.add("/tides", "High tide is at six.", content_type="text/plain"))
    cli("watch", "--once", api_key=None)
    assert len(site.requests) == 1
    cli("watch", "add", "search", "1d", "tides")
    assert "login" in cli("watch", "--once", api_key=None, status=2).stderr


@pytest.mark.parametrize(("arguments", "warns"), [(["Why?"], True), (["-"], False)])
def test_piped_input_that_goes_unused_is_warned_of(arguments, warns):
    done = subprocess.run([*COMMAND, "ask", *arguments], input="Some notes.", capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("piped input is not used")) == (0, int(warns))
