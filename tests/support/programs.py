"""Outside programs that some tests need."""

import os
import shutil

import pytest


def require_program(name):
    """Returns the program's path. If it is missing the test skips, or fails in CI."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path
