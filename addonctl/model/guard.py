"""The mark on each function that keeps a promise."""

from typing import TypeVar

F = TypeVar("F")


def guard(function: F) -> F:
    """Changes nothing. `scripts/guards.py` finds each marked function, switches it off, and expects a test to fail."""
    return function
