"""Finds a body's character set: by its BOM, the header, its own declaration, or else its bytes."""

import codecs
import re
from contextlib import suppress

import charset_normalizer

from perplexity_agent.core.text import files

_SAMPLE_BYTES = 32_768
_DECLARATION = re.compile(
    rb"<(?:meta\s[^<>]{0,300}?charset|\?xml\s[^<>]{0,100}?encoding)\s{0,9}=[\s\"']{0,9}([\w:.-]{1,40})",
    re.IGNORECASE,
)
_FOREIGN_RUN = re.compile(rb"[^<>\n]+")
# Browsers read these labels as the larger sets that pages labelled so really use.
_SUPERSETS = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "iso8859-11": "cp874",
    "tis-620": "cp874",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "big5": "big5hkscs",
}
_ALIASES = {
    "windows-31j": "cp932",
    "windows-874": "cp874",
    "windows-949": "cp949",
    "iso-8859-8-i": "iso8859-8",
}
# Python has codecs that no browser would run, such as UTF-7, `unicode_escape` and `punycode`.
_ON_THE_WEB = re.compile(
    r"utf-8|cp(?:125\d|866|874|9\d\d)|iso8859-\d+|koi8-[ru]|mac-(?:roman|cyrillic)|gb18030|big5hkscs|euc_jp"
    r"|iso2022_jp"
)
# The commonest first, which settles a tie.
_DETECTABLE = (
    *("cp1252", "cp1251", "gb18030", "cp932", "cp949", "euc_jp", "big5hkscs", "cp1250", "iso8859_2"),
    *("cp1254", "cp1253", "cp1255", "cp1256", "cp874", "koi8_r"),
)


def decode(body: bytes, label: str | None, *, markup: bool) -> str:
    """The body's text. `label` is the header's charset; only `markup` can declare one of its own."""
    if files.encoding_of(body[:4096]) not in ("utf-8", "cp1252"):
        return files.decode(body)
    labels = [label or ""]
    if markup and (declaration := _DECLARATION.search(body[:_SAMPLE_BYTES])):
        labels.append(declaration[1].decode())
    declared = [codec for codec in map(_codec, labels) if codec]
    if (label or "").lower() in ("utf-16", "utf-16le", "utf-16be") and b"\0" in body[:1024]:
        return body.decode("utf-16-be" if labels[0].lower().endswith("be") else "utf-16-le", "replace")
    # Servers add Latin-1 by default, so it yields to the page's own word and to valid UTF-8.
    likely = [codec for codec in declared if codec != "cp1252"] + ["utf-8"]
    if likely[0].startswith(("cp125", "iso8859")):
        likely.insert(0, "utf-8")
    for codec in likely:
        with suppress(UnicodeDecodeError):
            return body.decode(codec)
    for codec in likely:
        if _is_mostly_right(text := body.decode(codec, "replace")):
            return text
    return body.decode("cp1252" if "cp1252" in declared else _detect(body), "replace")


def _codec(label: str) -> str | None:
    label = label.strip().lower().removeprefix("x-")
    try:
        name = codecs.lookup(_ALIASES.get(label, label)).name
    except (LookupError, ValueError):
        return None
    name = _SUPERSETS.get(name, name)
    return name if _ON_THE_WEB.fullmatch(name) else None


def _is_mostly_right(text: str) -> bool:
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return text.count("\ufffd") * 4 <= beyond_ascii


def _detect(body: bytes) -> str:
    # Tags and scripts are ASCII in every candidate, and would drown the evidence.
    sample = bytearray()
    for run in _FOREIGN_RUN.finditer(body):
        if not run[0].isascii():
            sample += run[0] + b"\n"
            if len(sample) > _SAMPLE_BYTES:
                break
    if _is_western(bytes(sample[:_SAMPLE_BYTES])):
        return "cp1252"
    best = charset_normalizer.from_bytes(
        bytes(sample), cp_isolation=list(_DETECTABLE), preemptive_behaviour=False
    ).best()
    return best.encoding if best else "cp1252"


def _is_western(sample: bytes) -> bool:
    """Whether Windows-1252 gives the accents of one western language, which detectors often mistake."""
    text = sample.decode("cp1252", "replace").lower()
    if re.search(r"[^\x00-\x7f\xa0]{4}|[a-z][£¥©®±³µ¶¹¼½¾¿][a-z]|[ƒ‚ˆ\ufffd]", text):
        return False
    letters = [character for character in text if character.isalpha() and not character.isascii()]
    alphabets = ("àâæçéèêëîïôœùûüÿ", "äöüßé", "áéíñóúüºª", "áàâãçéêíóôõúºª", "àèéìòù", "åäöæøé", "áðéíóúýþæö")
    fitting = max(sum(letter in alphabet for letter in letters) for alphabet in alphabets)
    return fitting >= 0.8 * len(letters)
