"""The slow tests, for which CI has no time, are left out unless asked for."""

import os

import pytest

slow = pytest.mark.skipif("PINSCOPE_SLOW_TESTS" not in os.environ, reason="set PINSCOPE_SLOW_TESTS")


def slow_among(values, *chosen):
    """`values` as a test's parameters, with the chosen ones marked as slow."""
    assert all(value in values for value in chosen)
    return [pytest.param(value, marks=slow if value in chosen else ()) for value in values]
