"""What a page says by its form, its data and its structure survives as text."""

import json
from html import escape

import pytest

from perplexity_agent.web.extraction.reader import read
from perplexity_agent.web.page import Download, Link

URL = "https://example.com/docs/page"
STORY = "".join(
    f"<p>Work on the {thing} ended in spring, and the board told members that the {thing} is now as sound as "
    f"it has ever been, though those who use the {thing} daily have asked for a second survey of it.</p>"
    for thing in ("quay", "slipway", "pontoon", "sea wall", "crane", "lock", "ramp")
)
MENU = "<nav><a href=/a>Timetables</a></nav>" + "<footer>The board reserves all rights. </footer>" * 9
NOTICE = "Booking for the summer opens on 4 May."


def page(source, url=URL, whole=False):
    return read(Download(url, "text/html", "utf-8", source.encode(), whole))


def text_of(markup):
    """The text that the markup gives in the middle of an article."""
    text = page(f"<article>{STORY}<p>START</p>{markup}<p>END</p></article>").text
    return text.partition("START\n\n")[2].partition("\n\nEND")[0]


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("101<sub>2</sub>, H<sub>2</sub>O, x<sub>i</sub>, a<sub>n+1</sub>", "101₂, H₂O, x_i, a_(n+1)"),
        ("2<sup>n</sup> 10<sup>0.5</sup> 10<sup>−3</sup> 2<sup><i>k</i>+1</sup>", "2^n 10^0.5 10^−3 2^(k+1)"),
        ("<sup>14</sup>C, 2<sup>2<sup>n</sup></sup>, 10<sup>6 </sup>m", "^(14)C, 2^(2^n), 10^6 m"),
        ("1<sup>st</sup> Oak<sup>®</sup> $4<sup>.99</sup>", "1st Oak® $4.99"),
        ("<style>.u{vertical-align:super}</style>10<span class=u>6</span>", "10^6"),
        ("1998<sup><a href=#n>4</a></sup> 7<a href=#n><sup>5</sup></a>", "1998[^4] 7[^5]"),
        ("1998<sup><a href=#n>[4]</a></sup>", "1998[4]"),
        ("1998<sup><a href=/n>4</a></sup>", "1998^[4](https://example.com/n)"),
        ("1998<a href=/n><sup>4</sup></a>", "1998^[4](https://example.com/n)"),
        ("<span style='text-decoration:red line-through'>$<span>95</span></span> $60", "~~$95~~ $60"),
        ("<style>.was{text-decoration-line:line-through}</style><p class=was>$95", "~~$95~~"),
        ("<span class=line-through>$95</span>", "~~$95~~"),
        ("<del><p>a<br>b</p><ul><li><code>c</code></ul></del>", "~~a~~\n~~b~~\n\n- ~~`c`~~"),
        ("<table><tr><th>a<tr class=strike><td>b</table>", "| a |\n| --- |\n| ~~b~~ |"),
        ("<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>", r"$\frac{1}{x^{2}}$"),
        ("<math><msqrt><mn>2</mn></msqrt></math>", r"$\sqrt{2}$"),
        (
            "<span class=katex><span style=width:0;height:0><math><semantics><mi>x</mi><annotation "
            "encoding=application/x-tex>x^2</annotation></semantics></math></span><span>x2</span></span>",
            "$x^2$",
        ),
        ("<span class=MathJax>x2</span><script type=math/tex>x^2</script>", "$x^2$"),
        ("<mjx-container><b>x2</b><math><msub><mi>x</mi><mn>2</mn></msub></math></mjx-container>", "$x_{2}$"),
        ("<p>Wi-Fi <svg><title>Included</title></svg> <a href=#a><svg aria-label=Up>", "Wi-Fi Included"),
        (
            "<p>Rated <span role=img aria-label='4 of 5'>★★★★★</span> <img alt=👍> <img alt=Boat>",
            "Rated 4 of 5 👍",
        ),
        ("<p>Power <i class=fa></i><span class=sr-only>No</span>", "Power No"),
        ("<div><span aria-hidden=true>$12</span><span class=x>$12</span></div>", "$12"),
        ("<ul><li><input type=checkbox disabled>Paid</ul>", "- [ ] Paid"),
        ("<p>Use a <a class=tooltip>berth</a> here.", "Use a berth here."),
        ("<p># a comment<br>``` no fence", "\\# a comment\n\\``` no fence"),
        ("<ul><li><h3>A</h3>b</ul><div role=heading aria-level=4>C</div>", "### A\n\n  b\n\n#### C"),
        ("<ol reversed><li>a<li>b</ol>", "2. a\n1. b"),
        ("10<sup>.5</sup>", "10^(.5)"),
        ("<p><code><s>old</s> new</code>", "~~old~~ new"),
        (
            "<table><tr><th>a<tbody class=strike><tr><td>b<tbody><tr><td>c</table>",
            "| a |\n| --- |\n| ~~b~~ |\n| c |",
        ),
        ("<table><tr><th>a<th>b<tr><td style=opacity:0>1<td>2</table>", "| a | b |\n| --- | --- |\n|  | 2 |"),
        ("<blockquote>We won.<footer>The chair</footer></blockquote>", "> We won.\n>\n> The chair"),
        ("<ol><li value=7>a<li>b</ol>", "7. a\n8. b"),
    ],
    ids=lambda value: value[:24],
)
def test_form_is_spelt_out(markup, expected):
    assert text_of(markup) == expected


@pytest.mark.parametrize(
    "icon",
    [
        "<svg aria-hidden=true></svg><span class=visually-hidden>No</span>",
        "<style>.v{clip:rect(0,0,0,0)}</style><div><b aria-hidden=true></b><span class=v>No</span></div>",
        "<svg aria-label=No></svg>",
        "<img src=x.png alt=No>",
        "<i class=cross title=No></i>",
    ],
)
def test_an_icon_in_a_table_gives_its_label(icon):
    assert text_of(f"<table><tr><th>What<th>Day<tr><td>Power<td>{icon}</table>").endswith("| Power | No |")


@pytest.mark.parametrize(
    "name", ["filters", "social-impact", "comments", "related-work", "cookies", "footer"]
)
@pytest.mark.parametrize("layout", ["{story}{section}", "<div><h2>Works</h2>{story}</div>{section}"])
def test_a_section_is_not_dropped_for_its_name(name, layout):
    prose = "We use cookies to count the arrivals, and each reply holds at most 250 of them."
    section = f"<div id={name} class={name}><h2>More</h2><p>{prose}</p></div>"
    assert page(f"<article>{layout.format(story=STORY, section=section)}</article>").text.endswith(prose)


def test_a_manual_keeps_its_references_and_repeated_steps():
    step = "<ol><li><p>At the prompt for the next radius, press Enter.</ol>"
    assert text_of(step * 2).count("next radius") == 2
    assert "Survey" in text_of("<h2 id=r>References</h2><div><ol><li><a href=/s>Survey</a></ol></div>")


def test_a_thread_keeps_its_opening_post_and_dates_but_not_its_surroundings():
    replies = "".join(
        f"<div class=reply><div><a href=/u>user{n}</a> <a href=#p>#{n}</a></div><div>May {n}, 2024</div>"
        f"<p>Reply {n} says that the pump needs a new seal and a very thorough clean.</p>"
        "<div>Sailing the seven seas since before you were ever born</div></div>"
        for n in range(1, 9)
    )
    links = "".join(f"<p><a href=/{n}>Pump model number {n}</a>" for n in range(9))
    opening = f"<div><h1>Pump</h1><div class=post>Which of these leaks least?{links}</div></div>"
    text = page(f"{opening}<div>{replies}<div>JUNK: sign in to reply.</div></div>", URL + "/threads/1").text
    assert text.startswith("# Pump\n\nWhich of these")
    assert "[user8](https://example.com/u)\n\nMay 8, 2024\n\nReply 8" in text
    assert "JUNK" not in text
    assert text.count("seven seas") == 1


@pytest.mark.parametrize(
    "data",
    [
        f"<script type=application/json>{json.dumps({'a': [{'body': NOTICE}], 'id': 'x' * 40})}</script>",
        f"<script>window.state = {json.dumps({'body': f'<p>{NOTICE}</p>'})}; go('a b c d e f')</script>",
        f"<script>parts.push([1, {json.dumps('5:' + json.dumps({'children': NOTICE}))}])</script>",
        f'<div data-page="{escape(json.dumps({"body": NOTICE}))}"></div>',
    ],
)
def test_a_script_shell_gives_its_data_and_a_warning(data):
    result = page(f"{MENU}<main><div id=app>Loading…</div></main>{data}<script src=a.js></script>")
    assert result.text == f"Loading…\n\n{NOTICE}"
    assert result.unreadable
    assert "JavaScript" in result.warnings[0]


@pytest.mark.parametrize(
    "body",
    [
        f"<main style=display:none>{STORY}</main>",
        "<div id=root></div><div>" + "The board is a public body of the town. " * 9 + "</div>",
    ],
)
def test_a_page_that_waits_for_scripts_is_unreadable(body):
    result = page(f"{MENU}{body}<script src=a.js></script>")
    assert result.unreadable
    assert result.warnings


def test_frames():
    frameset = page("<base href=/b/><frameset><frame src=menu><frame src=javascript:x></frameset>")
    assert (frameset.frames, frameset.unreadable) == (("https://example.com/b/menu",), True)
    trackers = "<iframe src=/t width=1></iframe><iframe src=/h hidden></iframe><noscript><iframe src=/n>"
    assert page(f"{MENU}<iframe src=/text></iframe>{trackers}").frames == ("https://example.com/text",)
    article = page(f"{STORY}<iframe src=/video></iframe><script src=a.js></script>")
    assert (article.frames, article.unreadable, article.warnings) == ((), False, ())
    assert text_of("<iframe srcdoc='<p>Inside<p hidden>no'></iframe>") == "Inside"


def test_links_include_the_menus():
    result = page(f"{MENU}<ul hidden><a href=b><img alt=Fares></a><a href=/a>Timetables</a></ul>{STORY}")
    assert result.links == (
        Link("Timetables", "https://example.com/a"),
        Link("Fares", "https://example.com/docs/b"),
    )


@pytest.mark.parametrize(
    ("markup", "line"),
    [
        ("<h2 id=x>Tides\u200b <a href=#x>¶</a></h2>", "## Tides"),
        ("<section id=x><h2>Tides</h2></section>", "## Tides"),
        ("<a name=x></a><h2 id=y>Tides</h2>", "## Tides"),
        ("<h2>Tides<a id=x></a></h2>", "## Tides"),
        ("<div><h2>Tides</h2><a id=user-x href=#x></a></div>", "## Tides"),
        ("<header><h2 id=x><a href=#x>Tides</a></h2></header>", "## Tides"),
        ("<ul><li>a<li id=x><s>b</s></ul>", "- ~~b~~"),
        ("<pre id=x>a</pre>", "```"),
        ("<table><tr><th>a<tr id=x><td>b</table>", "| b |"),
    ],
)
def test_an_id_leads_to_its_line(markup, line):
    result = page(f"<article id=top>{STORY}{markup}<p>After that, the board rose.</article>")
    assert result.text[result.anchors["x"] :].partition("\n")[0] == line
    assert result.anchors["top"] == 0


LINKED = {"@graph": [{"datePublished": "2024-03-05T23:00-08:00", "author": [{"@id": "#b"}, "Port Trust"]}]}
LINKED["@graph"] += [{"@id": "#b", "name": "Harbour Board"}]


@pytest.mark.parametrize(
    ("markup", "published", "author"),
    [
        (
            f"<script type=application/ld+json>{json.dumps(LINKED)}</script>",
            "2024-03-05",
            "Harbour Board; Port Trust",
        ),
        ("<meta name=citation_date content=2024/3/5><meta name=Author content=Board>", "2024-03-05", "Board"),
        ("<time itemprop=datePublished>March 5th, 2024</time><a rel=author>Board</a>", "2024-03-05", "Board"),
        ("<meta name=date content='Sept. 5, 2024'>", "2024-09-05", None),
        ("<meta name=date content=01/02/2024><meta property=article:author content=https://a/b>", None, None),
        ("<p itemprop=comment><time pubdate>2024-03-05</time><a rel=author>Reader</a>", None, None),
        ("<script type=application/ld+json>[1, {</script>", None, None),
    ],
)
def test_date_and_author(markup, published, author):
    result = page(markup + STORY)
    assert (result.published, result.author) == (published, author)


def test_a_whole_report_keeps_its_notes_and_local_links():
    report = """<nav>Menu</nav><p>It opened.<sup id=r><a href=#n>[1]</a></sup> See <a href='a b.md'>this</a>.
        <footer class=related><ol><li id=n><a href=#r>↩</a> <a href=https://a.example/>Minutes</a></ol></footer>"""
    assert page(report, "file:///r.html", whole=True).text == (
        "It opened.[^1] See [this](a%20b.md).\n\n[^1]: [Minutes](https://a.example/)"
    )


def test_a_feed_says_which_of_its_texts_are_html():
    entry = b"<title type='html'>&lt;i>T&lt;/i></title><summary>if a &lt;b then c</summary>"
    feed = b"<feed><entry>%s</entry></feed>" % entry
    assert read(Download(URL, "application/atom+xml", None, feed)).text == "## *T*\n\nif a <b then c"


def test_a_comment_in_code_is_not_the_title():
    assert read(Download(URL, "text/markdown", None, b"```\n# install it\n```\n")).title == ""
