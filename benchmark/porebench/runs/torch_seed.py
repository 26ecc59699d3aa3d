"""Seeding torch's global generator, without importing torch for a method that has no use for it."""

import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


class _SeedOnImport(MetaPathFinder):
    """Seeds torch as soon as it is imported, for a plugin that imports it inside `fit` or `detect`."""

    seed = 0

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "torch" else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_seed(module: ModuleType) -> None:
                load(module)
                module.manual_seed(self.seed)

            spec.loader.exec_module = load_and_seed  # type: ignore[method-assign]
        return spec


_on_import = _SeedOnImport()


def seed_torch(seed: int) -> None:
    """Now if torch is loaded, and otherwise when it is."""
    _on_import.seed = seed
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    elif _on_import not in sys.meta_path:
        sys.meta_path.insert(0, _on_import)
