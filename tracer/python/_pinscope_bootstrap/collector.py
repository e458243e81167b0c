"""When Python's cycle collector runs, so that what it frees can be told from the rest."""

import gc

from _pinscope_bootstrap import bridge


def install() -> None:
    # A C function: no Python code runs, so neither a signal handler nor Dynamo can get in.
    gc.callbacks.append(bridge.collection)
