"""Runs deep research, and opens its report as a tab."""

from perplexity_agent.core.text.counts import counted, dollars
from perplexity_agent.render.report import as_page
from perplexity_agent.store.spaces import Body, Source
from perplexity_agent.tui.spaces.calls import flags_in
from perplexity_agent.tui.spaces.turn import Turn


async def research(turn: Turn, question: str) -> None:
    report = await turn.calls.patiently(turn.workspace.client.research, question)
    sources = [Source(each.title, each.url) for each in report.sources]
    body = Body(as_page(report), sources, flags_in(report.flags), report.warnings)
    await turn.put_tab("report", f"report:{question}", question, body)
    checks = report.validation_report
    flagged = len({flag.claim for flag in checks.flagged})
    await turn.say(
        f"The report has {counted(checks.total_claims, 'claim')} from {counted(len(sources), 'source')}, "
        f"with {flagged or 'none'} flagged. It cost {dollars(report.usage.cost_usd)}."
    )
