"""Sandboxed Jinja with limits, in which what a template inserts can never become markup."""

import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import quote

import jinja2
from jinja2 import meta, nodes
from jinja2.runtime import Context

from daemon.catalog.formats import FILTERS, UserLocale
from daemon.config.redaction import describe_error
from daemon.model.computing import TooManySteps, count_steps
from daemon.model.resources import shortage
from daemon.sandbox import BoundedSandbox

LONGEST_OUTPUT = 2_000_000
CPU_SECONDS = 0.25
_STEPS_OF_A_FILTER = 5

# Letters and digits only, so that Markdown and URL syntax pass over it; random, so that no payload
# can contain it.
_PREFIX = "t" + secrets.token_hex(6)
_PLACEHOLDER = re.compile(rf"{_PREFIX}(\d+)x", re.IGNORECASE)


class TemplateFailure(Exception):
    pass


class OptionalPrefix(str):
    """A value that may be empty at the start of a URL, which is then a path."""


class Skeleton:
    """A template's output with placeholders for its values, to be parsed and only then filled."""

    def __init__(self) -> None:
        self.text = ""
        self._values: list[str] = []
        self._missing: set[int] = set()
        self._size = 0

    def placeholder(self, given: object) -> str:
        value = self.fill(str(given))  # A macro's output passes through here twice.
        if not value and not isinstance(given, OptionalPrefix):
            self._missing.add(len(self._values))
        self._size += len(value)
        if self._size > LONGEST_OUTPUT:
            raise OverflowError(f"the output is longer than {LONGEST_OUTPUT:,} characters")
        self._values.append(value)
        return f"{_PREFIX}{len(self._values) - 1}x"

    def fill(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: self._values[int(found[1])], text)

    def fill_url(self, text: str) -> str | None:
        """Return the URL with its values filled in, or `None` if one is missing.

        A value at the very start is a URL itself. Any other is one component, and is escaped.
        """
        if self._missing.intersection(map(int, _PLACEHOLDER.findall(text))):
            return None

        def insert(found: re.Match[str]) -> str:
            value = self._values[int(found[1])]
            return quote(value, safe="") if found.start() else value

        return _PLACEHOLDER.sub(insert, text.strip())


@dataclass
class _Run:
    user_locale: UserLocale
    skeleton: Skeleton | None
    deadline: float = field(default_factory=lambda: time.thread_time() + CPU_SECONDS)

    def check_time(self) -> None:
        count_steps()
        if time.thread_time() > self.deadline:
            raise TimeoutError(f"it ran for more than {CPU_SECONDS} s")


class _Sandbox(BoundedSandbox):
    def __init__(self, *, html: bool) -> None:
        super().__init__(
            autoescape=html,
            finalize=_finalize,
            undefined=jinja2.ChainableUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self.filters |= {name: _with_locale(function) for name, function in FILTERS.items()}
        self.filters |= {"_timed": _timed, "_method": super().getattr}

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict):
            return self.getitem(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        # `payload.items` means the field, even a missing one. Only a call means the dict's method.
        if isinstance(obj, dict):
            return obj[argument] if argument in obj else self.undefined(obj=obj, name=argument)
        return super().getitem(obj, argument)

    def call(self, context: Context, obj: Any, /, *args: Any, **kwargs: Any) -> Any:
        context["_run"].check_time()
        return super().call(context, obj, *args, **kwargs)


@jinja2.pass_context
def _finalize(context: Context, value: object) -> object:
    value = "" if value is None else value
    skeleton = context["_run"].skeleton
    return skeleton.placeholder(value) if skeleton else value


@jinja2.pass_context
def _timed(context: Context, items: Iterable[object] | None) -> Iterator[object]:
    for item in () if items is None else items:
        context["_run"].check_time()
        yield item


def _with_locale(function: Callable[..., str]) -> Callable[..., str]:
    @jinja2.pass_context
    def apply(context: Context, value: object, *args: object, **kwargs: object) -> str:
        if value is None or isinstance(value, jinja2.Undefined):
            return ""
        count_steps(_STEPS_OF_A_FILTER)
        return function(context["_run"].user_locale, value, *args, **kwargs)

    return apply


_TEXT, _HTML = _Sandbox(html=False), _Sandbox(html=True)


class Template:
    def __init__(self, source: str, *, html: bool = False) -> None:
        self.source = source
        self._sandbox = _HTML if html else _TEXT

    def render(
        self, variables: Mapping[str, Any], user_locale: UserLocale, extra_length: int = 0
    ) -> str:
        """Return the output, which may be `extra_length` characters longer than the usual limit."""
        return self._run(variables, _Run(user_locale, None), LONGEST_OUTPUT + extra_length)

    def skeleton(self, variables: Mapping[str, Any], user_locale: UserLocale) -> Skeleton:
        skeleton = Skeleton()
        skeleton.text = self._run(variables, _Run(user_locale, skeleton))
        return skeleton

    def paths(self) -> set[tuple[str, ...]]:
        """Return the variables that it reads: `payload.user.name` as a tuple, and its prefixes."""
        tree = self._parse()
        roots = meta.find_undeclared_variables(tree)
        methods = {id(call.node) for call in tree.find_all(nodes.Call)}
        reads = tree.find_all((nodes.Name, nodes.Getattr, nodes.Getitem))
        paths = (_path(n) for n in reads if isinstance(n, nodes.Name) or id(n) not in methods)
        return {path for path in paths if path and path[0] in roots}

    @cached_property
    def variables(self) -> set[str]:
        return {path[0] for path in self.paths()}

    def _parse(self) -> nodes.Template:
        try:
            self._sandbox.compile(self.source, raw=True)
            return self._sandbox.parse(self.source)
        except jinja2.TemplateSyntaxError as error:
            raise TemplateFailure(f"line {error.lineno}: {error.message}") from None

    @cached_property
    def _compiled(self) -> jinja2.Template:
        tree = self._parse()
        for loop in list(tree.find_all(nodes.For)):
            loop.iter = _filtered(loop.iter, "_timed")
        for call in list(tree.find_all(nodes.Call)):
            if isinstance(call.node, nodes.Getattr):
                call.node = _filtered(call.node.node, "_method", nodes.Const(call.node.attr))
        tree.set_environment(self._sandbox)
        compiled = self._sandbox.from_string(tree)
        compiled.globals = dict(compiled.globals)  # Each run copies them, and a ChainMap slowly.
        return compiled

    def _run(self, variables: Mapping[str, Any], run: _Run, limit: int = LONGEST_OUTPUT) -> str:
        compiled, pieces, size = self._compiled, [], 0
        try:
            for piece in compiled.generate(variables, _run=run):
                pieces.append(piece)
                if (size := size + len(piece)) > limit:
                    raise OverflowError(f"the output is longer than {limit:,} characters")
        except Exception as error:
            if isinstance(error, TooManySteps) or shortage(error):
                raise
            raise TemplateFailure(describe_error(error)) from None
        return "".join(pieces)


def _filtered(node: nodes.Node, name: str, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(node, name, list(arguments), [], None, None, lineno=node.lineno)


def _path(node: nodes.Node) -> tuple[str, ...]:
    match node:
        case nodes.Name():
            return (node.name,)
        case nodes.Getattr(attr=name) | nodes.Getitem(arg=nodes.Const(value=str(name))):
            start = _path(node.node)
            return (*start, name) if start else ()
    return ()
