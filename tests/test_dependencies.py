"""pyproject.toml declares what the daemon imports, and nothing else.

Run as a script, this prints each requirement pinned to its lower bound, for `make test-lowest`.
"""

import ast
import re
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NOT_IMPORTED = {
    "pysocks": "requests, which Apprise uses, needs it for a SOCKS proxy",
    "uvloop": "anyio loads it for `use_uvloop`",
    "tzdata": "zoneinfo reads it where the system has no time zone database",
}
WITHOUT_LOWER_BOUND = {
    "pydantic-core": "pydantic pins its exact version",
    "tzdata": "it is data, and any release works",
}


def requirements():
    """Returns the dependencies, and those of every extra that is meant for users."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [extra for name, extra in project["optional-dependencies"].items() if name != "dev"]
    return [*project["dependencies"], *(each for extra in extras for each in extra)]


def name_of(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def declared():
    return set(map(name_of, requirements()))


def absolute_imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


@cache
def imported():
    """Returns each distribution that the daemon imports, with one file that does."""
    distributions, found = packages_distributions(), {}
    for path in sorted((ROOT / "daemon").rglob("*.py")):
        modules = {name.partition(".")[0] for name in absolute_imports(path)}
        for module in modules - sys.stdlib_module_names - {"daemon"}:
            for distribution in distributions.get(module, [module]):
                found.setdefault(name_of(distribution), str(path.relative_to(ROOT)))
    return found


@pytest.mark.slow
def test_whatever_is_imported_is_declared():
    names = declared()
    assert {name: path for name, path in imported().items() if name not in names} == {}


def test_whatever_is_declared_is_imported_or_has_a_reason():
    assert declared() - imported().keys() == NOT_IMPORTED.keys()


def test_each_requirement_has_a_lower_bound_to_test():
    unbounded = {name_of(each) for each in requirements() if ">=" not in each}
    assert unbounded <= WITHOUT_LOWER_BOUND.keys()


if __name__ == "__main__":
    print("\n".join(each.replace(">=", "==") for each in requirements()))
