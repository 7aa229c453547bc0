"""Parses Markdown within limits. Import it on first use, since it loads markdown-it.

The library has no limits of its own: a kilobyte can ask for 65,000 table cells, and some inputs
take it quadratic time or nest deeper than Python can recurse.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from daemon.model.computing import count_bytes, count_steps

MOST_TOKENS = 60_000
_TOKENS_A_CHARACTER = 5
_DEEPEST = 60
_CPU_SECONDS = 2.0


class TooComplex(Exception):
    """The Markdown passes a limit, and is to be shown as it was written."""


def parse_markdown(source: str) -> Sequence[SyntaxTreeNode]:
    """Return the blocks of `source`. Raises `TooComplex`."""
    count_bytes(len(source))
    most = min(MOST_TOKENS, 100 + _TOKENS_A_CHARACTER * len(source))
    try:
        tokens = _PARSER.parse(source, {"limits": _Limits(most)})
    except RecursionError:
        raise TooComplex from None
    _check_depth(tokens, 0)
    return SyntaxTreeNode(tokens).children


class _Limits:
    def __init__(self, most_tokens: int) -> None:
        self._tokens_left = most_tokens
        self._deadline = time.thread_time() + _CPU_SECONDS

    def check_time(self) -> None:
        count_steps()
        if time.thread_time() > self._deadline:
            raise TooComplex

    def push(self, push: Callable[..., Token], state: object, *arguments: object) -> Token:
        count_steps()
        self._tokens_left -= 1
        if self._tokens_left < 0:
            raise TooComplex
        return push(state, *arguments)


def _check_limits(state: StateBlock | StateInline, *_: object) -> bool:
    """Be the first rule, which is asked wherever a block or a piece of a line starts."""
    limits: _Limits = state.env["limits"]
    limits.check_time()
    if "push" not in vars(state):
        # One rule makes a whole table, so its tokens are counted as they are made.
        vars(state)["push"] = partial(limits.push, type(state).push, state)
    return False


def _check_depth(tokens: Sequence[Token], outer: int) -> None:
    """Refuse what is nested too deep for the tree, which is built and walked by recursion."""
    depth = outer
    for token in tokens:
        depth += token.nesting
        if depth > _DEEPEST:
            raise TooComplex
        if token.children:
            _check_depth(token.children, depth + 1)


_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_PARSER.block.ruler.before("table", "limits", _check_limits)
_PARSER.inline.ruler.before("text", "limits", _check_limits)
