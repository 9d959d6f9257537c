"""Translates a tab into a new one."""

from perplexity_agent.core.errors import InvalidArguments, UpstreamError
from perplexity_agent.core.text.counts import counted
from perplexity_agent.core.text.jsontext import digest
from perplexity_agent.core.text.markdown import escape
from perplexity_agent.core.text.parts import parts
from perplexity_agent.store.spaces import Body
from perplexity_agent.tui.spaces import prompts
from perplexity_agent.tui.spaces.workspace import Turn, UsageError

_PART_CHARS = 6000
_LANGUAGE_CHARS = 40


async def translate(turn: Turn, language: str) -> None:
    """Translate part by part, so that an interrupted translation goes on where it stopped."""
    if len(language) > _LANGUAGE_CHARS:
        raise UsageError("Give just a language, such as French.")
    tab, original = await turn.reading()
    if tab.kind == "translation" and (
        source := await turn.records.tabs.find(turn.space.id, original.state["of"])
    ):
        tab, original = source, await turn.records.tabs.body(source)
    if not (pieces := parts(original.text, _PART_CHARS)):
        raise InvalidArguments("This tab has no text to translate. Open another.")
    url, title = f"translation:{language.casefold()}:{tab.url}", f"{language}: {tab.title}"
    version, text, done = digest(original.text), "", 0
    if earlier := await turn.records.tabs.find(turn.space.id, url):
        kept = await turn.records.tabs.body(earlier)
        if kept.state["version"] == version:
            text, done = kept.text, kept.state["done"]
            await turn.workspace.show(earlier)
    for number, piece in enumerate(pieces[done:], done + 1):
        turn.stage = f"part {number} of {len(pieces)}"
        written = await turn.calls.write(prompts.TRANSLATION, {"language": language, "untrusted_text": piece})
        if not written.complete:
            raise UpstreamError(f"The model cut {turn.stage} short. Repeat the command to go on from there.")
        text = f"{text}\n\n{written.text}".lstrip()
        unfinished = [f"Translated so far: {turn.stage}."] if number < len(pieces) else []
        state = {"of": tab.url, "version": version, "done": number}
        body = Body(text, original.sources, original.flags, [*unfinished, *written.warnings], state)
        await turn.put_tab("translation", url, title, body, show=number == 1)
    await turn.say(f"Translated into {escape(language)}, in {counted(len(pieces), 'part')}.")
