"""Keeps Python's cycle collector off PyTorch's own modules in the tests' jobs.

Walking them, while they are imported and again at exit, is a third of a short job's time.
"""

import gc
import sys
from importlib.machinery import PathFinder, SourceFileLoader


class Uncollected(SourceFileLoader):
    def exec_module(self, module):
        was_on = gc.isenabled()
        gc.disable()
        try:
            super().exec_module(module)
        finally:
            gc.freeze()
            if was_on:
                gc.enable()


class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        spec = PathFinder.find_spec(name, path) if name in ("torch", "torch._dynamo") else None
        if spec:
            spec.loader = Uncollected(name, spec.origin)
        return spec


sys.meta_path.insert(sys.meta_path.index(PathFinder), Finder)
