"""The README and the pages under docs/, with the samples and commands in them."""

import re
import shlex
import textwrap
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]

_BLOCK = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")
_SUBSTITUTION = re.compile(r"\$\((tidings [^)]*)\)")
_BEFORE_THE_PROGRAM = re.compile(
    r"(?:[\d*/,-]+ ){5}|(?:sudo |\w+=\S* )+|docker (?:compose )?(?:exec|run) (?:-\S+ )*\S+ "
)


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, *languages):
    found = _BLOCK.findall(page.read_text("utf-8"))
    return [textwrap.dedent(text) for language, text in found if language in languages]


def prose(page):
    """The page without its code blocks."""
    return _BLOCK.sub("", page.read_text("utf-8"))


def commands(page, *programs):
    """The words of each call of these programs in the page's code blocks, in order."""
    for language, block in _BLOCK.findall(page.read_text("utf-8")):
        if language not in ("sh", "console", "crontab"):
            continue
        lines = textwrap.dedent(block).replace("\\\n", " ").splitlines()
        if language == "console":
            lines = [line[2:] for line in lines if line.startswith("$ ")]
        for line in lines:
            if any(program in line for program in programs):
                yield from calls_in(line, *programs)


def calls_in(line, *programs):
    inner = _SUBSTITUTION.search(line)
    lexer = shlex.shlex(inner[1] if inner else line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    for _, group in groupby(lexer, lambda word: bool(re.fullmatch(r"[|&;<>]+", word))):
        words = list(group)
        while before := _BEFORE_THE_PROGRAM.match(" ".join(words)):
            words = words[before[0].count(" ") :]
        if words and words[0] in programs:
            yield words
