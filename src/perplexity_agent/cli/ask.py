"""`perplexity-agent ask`."""

import base64
import re
from pathlib import Path
from typing import Any, BinaryIO

import click

from perplexity_agent.cli import parameters
from perplexity_agent.cli.calling import from_options, perform, run_on
from perplexity_agent.cli.launch import Options
from perplexity_agent.core.text.clean import open_text

_MAX_BYTES = 5 * 1024 * 1024
_MAX_FILES = 10
_WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
# By their first bytes, since stdin has no name and a name can be wrong.
_DOCUMENTS = {
    b"%PDF-": (".pdf", "application/pdf"),
    b"PK\x03\x04": (".docx", _WORD),
    b"\xd0\xcf\x11\xe0": (".doc", "application/msword"),
    b"{\\rtf": (".rtf", "application/rtf"),
}
_IMAGES = {rb"\x89PNG": "png", rb"\xff\xd8\xff": "jpeg", rb"GIF8[79]a": "gif", rb"RIFF....WEBP": "webp"}


@click.command()
@parameters.words("question")
@click.option("-c", "--continue", "resumes", is_flag=True, help="Continue your last conversation.")
@click.option(
    "-f",
    "--file",
    "files",
    multiple=True,
    type=click.File("rb"),
    help="Attach text, a PDF, a Word file or an image; - is stdin. Up to 10, of 5 MiB in all.",
)
@click.option(
    "-m",
    "--model",
    metavar="MODEL",
    help="fast (the default), low, medium, high, a Sonar name or provider/model.",
)
@click.option("-s", "--system", "system_prompt", metavar="TEXT", help="Guidance on tone or form.")
@click.option("--follow", "previous_response_id", metavar="ID", help="Follow up the answer with this `id`.")
@click.option("--max-output-tokens", type=int, metavar="N", help="A cap on the answer, reasoning included.")
@click.option("--max-steps", type=int, metavar="N", help="A cap on the searches and fetches.")
@parameters.domains
@parameters.recency
@parameters.as_json
@click.pass_obj
def ask(
    options: Options, /, resumes: bool, files: tuple[BinaryIO, ...], as_json: bool, **values: Any
) -> None:
    """Answer a question from the web, with numbered sources. QUESTION may be - for stdin.

    It costs about $0.002 at the default level, and up to $1 at high.

    \b
    Examples:
      perplexity-agent ask --demo "What did the Lumen Bay station cost?"
      perplexity-agent ask -c "Was that over budget?"
      git diff | perplexity-agent ask -f - "Is this still the recommended way?"
    """
    from perplexity_agent.cli.views.results import present

    if resumes and values["previous_response_id"]:
        raise click.UsageError("-c and --follow both say what to continue. Keep one.")
    arguments = from_options("sonar_ask", values | {"attachments": _attachments(files) or None})
    if resumes:
        arguments |= _continuation(options)
    present(perform(options, "sonar_ask", arguments, as_json=as_json), as_json=as_json)


def _continuation(options: Options) -> dict[str, Any]:
    if not (last := run_on(options, lambda client: client.service.history.last_answer(), needs_key=False)):
        raise click.UsageError(
            "There is no conversation to continue: ask without -c first. With PERPLEXITY_HISTORY_DAYS=0, "
            "use --follow."
        )
    question, answer = last
    exchange = [{"role": "user", "content": question}, {"role": "assistant", "content": answer.text}]
    return {"previous_response_id": answer.id, "last_exchange": exchange}


def _attachments(files: tuple[BinaryIO, ...]) -> list[dict[str, str]]:
    if len(files) > _MAX_FILES:
        raise click.UsageError(f"There are {len(files)} files, and the limit is {_MAX_FILES}.")
    parts, room = [], _MAX_BYTES
    for file in files:
        name = Path(str(getattr(file, "name", "stdin")).strip("<>")).name
        if (room := room - len(data := file.read(room + 1))) < 0:
            raise click.UsageError(f"With {name}, the files are over 5 MiB. Attach less.")
        if not data.strip():
            raise click.UsageError(f"{name} is empty.")
        parts.append(_part(name, data))
    return parts


def _part(name: str, data: bytes) -> dict[str, str]:
    def encoded(kind: str) -> str:
        return f"data:{kind};base64,{base64.b64encode(data).decode()}"

    for start, kind in _IMAGES.items():
        if re.match(start, data, re.DOTALL):
            return {"type": "input_image", "image_url": encoded(f"image/{kind}")}
    for start, (suffix, kind) in _DOCUMENTS.items():
        if data.startswith(start) and (suffix != ".docx" or b"word/document" in data):
            return {"type": "input_file", "filename": Path(name).stem + suffix, "file_data": encoded(kind)}
    try:
        return {"type": "input_text", "text": f"The attached file {name}:\n\n{open_text(data).read()}"}
    except UnicodeError:
        raise click.UsageError(
            f"{name} is not text, a PDF, a Word file or an image. Convert it first."
        ) from None
