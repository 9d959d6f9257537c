"""`verify FILE`."""

import pytest

FACT = "The station has 24 turbines with a combined capacity of 96 megawatts."


@pytest.fixture
def page(site):
    return lambda name, text=FACT: site.add(f"/{name}", text, content_type="text/plain")


def test_each_sentence_has_its_line_verdict_and_quote_and_dead_links_come_apart(cli, home, site, page):
    (home / "notes.md").write_text(
        f"# Notes\n\nThe station has 24 turbines ([source]({page('a')})).\n"
        f"Its capacity is 69 megawatts [1]. Seals like it [2].\n\n```\ncurl {site.url('/code')}\n```\n\n"
        f"Sources:\n1. {page('a')}\n2. {site.url('/gone')}\n"
    )
    shown = cli("verify", "notes.md", api_key=None, status=3).stdout
    assert f"✓ likely    Line 3: The station has 24 turbines.\n            “{FACT}”" in shown
    assert "✗ unlikely  Line 4: Its capacity is 69 megawatts." in shown
    assert f"Dead links\n✗ {site.url('/gone')}  line 4\n" in shown
    assert "3 sentences · 1 likely · 1 unlikely · 1 unreachable" in shown
    assert sorted(request.path for request in site.requests) == ["/a", "/gone"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("cp1252"),
        lambda text: text.replace("The", "\x1b[32mThe\x1b[0m\0").replace("Café", "Café\f").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(cli, page, saved):
    text = f"Café\n\nThe station has 24 turbines. {page('a')}\n"
    (result,) = cli("verify", "-", "--json", stdin=saved(text)).json()["results"]
    assert (result["line"], result["claim"], result["support"]) == (
        3,
        "The station has 24 turbines.",
        "likely",
    )


def test_a_file_with_no_links_says_so(cli):
    assert "has no links to check" in cli("verify", "-", stdin="Nothing is cited.").stdout


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"%PDF-1.7", "is a PDF"),
        (b"PK\x03\x04", "is a Word document"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\0IHDR\0\0\0\1", "is not text"),
        (b"x" * (10 * 2**20 + 1), "over 10 MiB"),
    ],
    ids=["pdf", "docx", "png", "huge"],
)
def test_what_is_not_a_text_file_is_named(cli, data, said):
    assert said in cli("verify", "-", stdin=data, status=2).stderr


def test_a_long_document_is_one_call(cli, page):
    urls = [page(number) for number in range(27)] + [page("common")] * 55
    text = "\n\n".join(f"The station has 24 turbines. {url}" for url in urls)
    result = cli("verify", "-", "--json", stdin=text, rate_burst=1, rate_per_minute=1)
    assert [(each["line"], each["urls"]) for each in result.json()["results"]] == [
        (2 * index + 1, [url]) for index, url in enumerate(urls)
    ]
    assert result.json()["summary"]["likely"] == 82


def test_a_sentence_is_held_to_the_best_of_any_number_of_sources(cli, page):
    urls = [*(page(number, "Bread needs flour, water and salt.") for number in range(6)), page("right")]
    text = f"{FACT} " + "".join(f"[{number}]({url})" for number, url in enumerate(urls))
    (result,) = cli("verify", "-", "--json", stdin=text).json()["results"]
    assert (result["support"], result["evidence"][0]["url"]) == ("likely", urls[-1])


def test_the_model_checker_needs_a_key_and_reports_its_cost(cli, perplexity, page):
    arguments, text = ("verify", "-", "--checker", "model", "--json"), f"{FACT} {page('a')}"
    assert "login" in cli(*arguments, stdin=text, api_key=None, status=2).stderr
    result = cli(*arguments, stdin=text).json()
    assert result["checker"] == "model"
    assert result["usage"]["cost"]["total_cost"] == perplexity.billed_usd > 0
