"""A Jinja sandbox in which a sender's number or text cannot ask for an enormous value."""

import re
from collections.abc import Callable, Sized
from functools import wraps
from typing import Any

from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

LONGEST_VALUE = 2_000_000
_LARGEST_EXPONENT = 100
_WIDTH = re.compile(r"[%{][^%{}]{0,40}?(\*|\d{7})|\{[^{}]*\{")


def _size(value: Any) -> int:
    return value if isinstance(value, int) else len(value) if isinstance(value, Sized) else 1


def _formatted(text: Any, *values: Any) -> int:
    """A width can be in the format, or be one of its values."""
    width = _WIDTH.search(str(text))
    if width is None:
        return 0
    numbers = (abs(value) for value in values if isinstance(value, int))
    return int(width[1]) if width[1] and width[1] != "*" else max(numbers, default=0)


def _widest(text: Any, *arguments: Any) -> int:
    return max(map(_size, arguments), default=0)


# How long the result of each filter and string method may be, given its value and arguments.
_GROWTH: dict[str, Callable[..., int]] = {
    **dict.fromkeys(["batch", "center", "ljust", "rjust", "slice", "zfill"], _widest),
    "expandtabs": lambda text, *rest: str(text).count("\t") * _widest(text, *rest),
    "format": _formatted,
    "indent": lambda text, *rest: (str(text).count("\n") + 1) * _widest(text, *rest),
    "join": lambda one, other="", *_: _size(one) * _size(other),
    "replace": lambda text, old="", new="", *_: str(text).count(str(old)) * len(str(new)),
    "round": lambda number, digits=0, *_: abs(_size(digits)) * LONGEST_VALUE // _LARGEST_EXPONENT,
}


def _check(name: str, size: int) -> None:
    if size > LONGEST_VALUE:
        raise OverflowError(f"the result of {name} is too large")


def _checked(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    first = int(hasattr(function, "jinja_pass_arg"))

    @wraps(function)
    def checked(*arguments: Any, **named: Any) -> Any:
        _check(name, _GROWTH[name](*arguments[first:], *named.values()))
        return function(*arguments, **named)

    return checked


class BoundedSandbox(ImmutableSandboxedEnvironment):
    """Raises `OverflowError` before an operator, filter or method builds too large a value."""

    intercepted_binops = frozenset({"*", "**", "%"})

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.filters |= {n: _checked(n, self.filters[n]) for n in _GROWTH if n in self.filters}
        del self.globals["lipsum"]

    def call(self, context: Context, obj: Any, /, *args: Any, **kwargs: Any) -> Any:
        method = getattr(obj, "__wrapped__", obj)
        text, name = getattr(method, "__self__", None), getattr(method, "__name__", "")
        if isinstance(text, str) and name in _GROWTH:
            _check(name, _GROWTH[name](text, *args, *kwargs.values()))
        return super().call(context, obj, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            is_large = abs(right) > _LARGEST_EXPONENT or abs(left) > 2**64
            _check(operator, is_large * (LONGEST_VALUE + 1))
        elif operator == "%" and isinstance(left, str):
            _check(operator, _formatted(left, *right if isinstance(right, tuple) else [right]))
        elif operator == "*" and (isinstance(left, Sized) or isinstance(right, Sized)):
            _check(operator, _size(left) * _size(right))
        return super().call_binop(context, operator, left, right)
