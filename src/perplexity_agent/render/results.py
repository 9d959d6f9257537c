"""Search results and answers as Markdown, in which `[n]` is the nth source."""

from perplexity_agent.core.results import Result
from perplexity_agent.core.results.answers import Answer, SearchResults
from perplexity_agent.core.results.responses import Response
from perplexity_agent.core.text.clean import shorten
from perplexity_agent.core.text.markdown import escape, link

_SNIPPET_CHARS = 2000


def as_markdown(result: Result) -> str:
    match result:
        case SearchResults():
            return "\n\n".join(
                f"{number}. **{link(hit.title, hit.url)}**\n   {escape(shorten(hit.snippet, _SNIPPET_CHARS))}"
                for number, hit in enumerate(result.results, 1)
            )
        case Answer():
            listed = (f"{n}. {link(each.title, each.url)}" for n, each in enumerate(result.sources, 1))
            return f"{result.text}\n\n## Sources\n\n" + "\n".join(listed) if result.sources else result.text
        case Response():
            return result.output_text
    raise TypeError(f"{type(result).__name__} has no Markdown form")
