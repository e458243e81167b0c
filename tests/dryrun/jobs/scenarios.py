"""Lets one process, and so one import of PyTorch, serve many tests."""

import json
import sys

_scenarios = {}


def scenario(function):
    _scenarios[function.__name__] = function
    return function


def main():
    """Prints the results of the scenarios named on the command line, or else of all."""
    print(json.dumps({name: _scenarios[name]() for name in sys.argv[1:] or _scenarios}))
