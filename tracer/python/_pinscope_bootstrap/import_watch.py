"""Installs the hooks once the job has imported torch. Until then it imports next to nothing."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class TorchWatcher:
    def __init__(self) -> None:
        self._searching = False
        self._is_done = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "torch" or self._searching or self._is_done:
            return None
        from importlib.util import find_spec

        self._searching = True
        try:
            spec = find_spec(name)
        finally:
            self._searching = False
        if spec is not None and hasattr(spec.loader, "__dict__"):
            self._follow(spec.loader)
        return spec

    def _follow(self, loader: Any) -> None:
        execute = loader.exec_module

        def execute_then_install(module: ModuleType) -> None:
            vars(loader).pop("exec_module", None)
            execute(module)
            # It stays on sys.meta_path, which another thread may be going through.
            self._is_done = True
            from _pinscope_bootstrap.install import install

            install()

        loader.exec_module = execute_then_install


def watch_for_torch() -> None:
    sys.meta_path.insert(0, TorchWatcher())
