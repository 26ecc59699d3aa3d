"""Finding detectors: the built-in ones, installed plugins, plugin files and model files."""

from __future__ import annotations

import importlib
import inspect
import marshal
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import porebench_methods

from ..core.code_version import (
    HARNESS_COMPONENTS,
    ROOT,
    Versions,
    digest_source,
    find_harness_components,
    find_method_component,
    get_versions,
    list_version_keys,
)
from ..core.console import note
from ..core.errors import PorebenchError, one_line, unknown
from ..core.files import PathLike, Stamp, digest, digest_bytes
from .detector import GROUPS, REGISTERED, Detector, Settings, method_names
from .model_file import ModelFile, is_model_file, names_a_file
from .source_files import harness_files, own_files

if TYPE_CHECKING:
    import pandas as pd

# Python's own notes on a class. They can hold addresses and line numbers, which differ where the code does not.
_NOT_CODE = {"__annotations__", "__annotate_func__", "__annotations_cache__", "__firstlineno__"}
_ADDED_PATHS: set[str] = set()
_FROM_ENTRY_POINTS: set[type[Detector]] = set()


@dataclass(frozen=True)
class Assigned:
    """The parameters that are set for a method, and for its parent."""

    own: Settings = field(default_factory=dict)
    parent: Assigned | None = None

    def list_by_stage(self, stage_count: int) -> list[Settings]:
        """The method's settings, and then each parent's."""
        return [self.own, *(self.parent or Assigned()).list_by_stage(stage_count - 1)] if stage_count else []

    def overridden_by(self, other: Assigned) -> Assigned:
        parent = (
            self.parent.overridden_by(other.parent) if self.parent and other.parent else self.parent or other.parent
        )
        return Assigned({**self.own, **other.own}, parent)


@dataclass(frozen=True)
class Method:
    cls: type[Detector]
    files: tuple[Stamp, ...]  # its source files and assets, and its parents', except those of built-in methods
    version: str  # a digest of those files, and of the versions of the built-in ones
    parent: Method | None
    components: Versions  # of the harness and the built-in methods, as far as its output depends on them

    def lineage(self) -> list[Method]:
        """This method, and then each parent."""
        return [self, *(self.parent.lineage() if self.parent else ())]

    def learns(self) -> bool:
        """Whether it or a parent has a `fit`."""
        return any(stage.cls.learns() for stage in self.lineage())

    def needs_training(self) -> bool:
        """Whether it or a parent cannot detect before `fit`."""
        return any(stage.cls.learns() and stage.cls.needs_training for stage in self.lineage())

    def is_pretrained(self) -> bool:
        """Whether it was trained elsewhere, or only wraps a parent that was."""
        return self.cls.pretrained or (not self.learns() and any(stage.cls.pretrained for stage in self.lineage()))

    def uses_target_labels(self) -> bool:
        return any(stage.cls.uses_target_labels for stage in self.lineage())

    def get_seen_images(self) -> frozenset[str]:
        """Digests of the images that its own or a parent's pretrained weights were trained or tuned on."""
        return frozenset().union(*(stage.cls.seen_images() for stage in self.lineage()))

    def get_budget_settings(self, budget: str) -> dict[str, Any]:
        """The defaults that `budget` changes, with a parent's named `PARENT.KEY`."""
        published = self.cls.parameters()
        settings = {key: value for key, value in self.cls.parameters(budget).items() if value != published[key]}
        inherited = self.parent.get_budget_settings(budget) if self.parent else {}
        return settings | {f"{self.cls.parent}.{key}": value for key, value in inherited.items()}

    def create(self, budget: str, settings: Settings, device: str = "cpu", parent: Assigned | None = None) -> Detector:
        """An unfitted detector with `settings`, whose parent has those of `parent`."""
        detector = self.cls(**{**self.cls.budgets.get(budget, {}), **settings})
        detector.device = device
        if self.parent:
            inherited = parent or Assigned()
            detector.source = self.parent.create(budget, inherited.own, device, inherited.parent)
        return detector


class Registry:
    """A built-in method is imported when it is first asked for. Plugin files are read afresh each time."""

    def __init__(self, plugins: Iterable[PathLike] = ()) -> None:
        self.unavailable: dict[str, str] = {}  # the error of each plugin that failed to import
        self._from_files: list[type[Detector]] = []
        self._methods: dict[str, Method] = {}
        self._model_files: dict[str, ModelFile] = {}  # by the name of their row
        modules = [module.name for module in pkgutil.iter_modules(porebench_methods.__path__)]
        self._built_in = {name.replace("_", "-"): name for name in modules if not name.startswith("_")}
        self.plugins = [file for plugin in plugins for file in _plugin_files(Path(plugin))]
        for entry in entry_points(group="porebench.methods"):
            before = len(REGISTERED)
            self._attempt([entry.name], entry.load)
            _FROM_ENTRY_POINTS.update(REGISTERED[before:])
        for file in self.plugins:
            (self._load_file if file.suffix == ".py" else self._load_model_file)(file)
        for name in self._classes():  # a plugin that takes a built-in's name must clash with it
            self._import(name)
        self._classes()

    def get(self, name: str) -> Method:
        self._import(name)
        if name not in self._classes():
            self.names()
        if name not in self._classes():
            if name in self.unavailable:
                raise PorebenchError(f"method {name} is unavailable: {self.unavailable[name]}")
            raise unknown("method", name, [*self._classes(), *GROUPS])
        if name not in self._methods:
            cls = self._classes()[name]
            method = _method(cls, self.get(cls.parent) if cls.parent else None)
            if name in self._model_files:
                method = _around(method, self.method_of(self._model_files[name]))
            self._methods[name] = method
        return self._methods[name]

    def method_of(self, file: ModelFile) -> Method:
        """The method that a model file was fitted with."""
        name = file.card.method
        self._import(name)
        if name not in self._classes() and name not in (*self.names(), *self.unavailable):
            raise PorebenchError(f"{file.path} is of {name}, which is not loaded; give its file with --plugin")
        method = self.get(name)
        if [member.cls.name for member in method.lineage()] != [stage.method for stage in file.card.stages]:
            raise PorebenchError(f"{name} has had another parent since {file.path} was written; fit it again")
        return method

    def names(self) -> list[str]:
        for name in self._built_in:
            self._import(name)
        return sorted(self._classes())

    def expand(self, wanted: str | Sequence[str], *, trainable: bool = True) -> list[str]:
        """Names and groups as a list of names. Where nothing can be trained, `all` has every handcrafted one.

        A model file's path is loaded as a plugin, and stands for its row.
        """
        chosen = []
        for name in method_names(wanted):
            if names_a_file(name):
                name = name if name in self._model_files else self._load_model_file(Path(name).resolve())
            if name not in GROUPS:
                chosen.append(name)
                continue
            for member in self.names():
                cls = self._classes()[member]
                in_all = cls.in_all or (not trainable and cls.family() == "handcrafted")
                if name in ("everything", cls.family()) or (name == "all" and in_all):
                    chosen.append(member)
            for broken, error in self.unavailable.items():
                note(f"{broken} is unavailable: {error}")
        return list(dict.fromkeys(chosen))

    def means_built_in(self, wanted: str | Sequence[str]) -> bool:
        """Whether these names and groups stand for built-in methods alone. It imports none of them."""
        alone = not self.unavailable and all(map(is_built_in, self._classes().values()))
        return all(name in self._built_in or (alone and name in GROUPS) for name in method_names(wanted))

    def is_portable(self, name: str) -> bool:
        """Whether another process would find this method, given `plugins`. It would not find a notebook's own."""
        method = self.method_of(self._model_files[name]) if name in self._model_files else self.get(name)
        loaded = {*self._from_files, *_FROM_ENTRY_POINTS}
        return all(each.cls in loaded or is_built_in(each.cls) for each in method.lineage())

    def _classes(self) -> dict[str, type[Detector]]:
        classes: dict[str, type[Detector]] = {}
        for cls in [*REGISTERED, *self._from_files]:
            earlier = classes.get(cls.name, cls)
            # The same class may well be run again, in a notebook or as one plugin's import of another.
            if (_origin(earlier), earlier.__qualname__) != (_origin(cls), cls.__qualname__):
                raise PorebenchError(
                    f"two methods are named {cls.name!r}, in {_origin(earlier)} and {_origin(cls)}; rename one"
                )
            classes[cls.name] = cls
        return classes

    def _import(self, name: str) -> None:
        if name in self._built_in:
            self._attempt([name], partial(importlib.import_module, f"porebench_methods.{self._built_in[name]}"))

    def _attempt(self, names: Sequence[str], load: Callable[[], object]) -> None:
        before = len(REGISTERED)
        try:
            with redirect_stdout(sys.stderr):
                load()
        except (Exception, SystemExit) as error:
            REGISTERED[before:] = [cls for cls in REGISTERED[before:] if cls.__module__ in sys.modules]
            self.unavailable |= dict.fromkeys(names, one_line(error))

    def _load_model_file(self, path: Path) -> str:
        file = ModelFile.read(path)
        cls = file.as_method(lambda: [member.cls for member in self.method_of(file).lineage()])
        if self._model_files.setdefault(cls.name, file).path != path:
            raise PorebenchError(f"{self._model_files[cls.name].path} and {path} would both be {cls.name}; rename one")
        self._from_files.append(cls)
        if path not in self.plugins:
            self.plugins.append(path)
        return cls.name

    def _load_file(self, file: Path) -> None:
        """Import a file as part of a package made for its folder, so that it can import its neighbours."""
        stale = set(map(str, own_files(file)))
        _make_importable(file.parent, stale)
        package = ModuleType(f"porebench_plugins_{digest(file.parent)}")
        package.__path__ = [str(file.parent)]
        sys.modules[package.__name__] = package
        names = re.findall(r"""register\(\s*["']([^"']+)""", file.read_text("utf-8", "replace"))
        before = len(REGISTERED)
        # Cached bytecode is trusted to the second, and would hide a quick edit.
        writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            self._attempt(names or [file.stem], partial(importlib.import_module, f".{file.stem}", package.__name__))
        finally:
            sys.dont_write_bytecode = writes
        new = REGISTERED[before:]
        self._from_files += [cls for cls in new if _origin(cls) in stale]
        REGISTERED[before:] = [cls for cls in new if _origin(cls) not in stale]


def _make_importable(folder: Path, files: set[str]) -> None:
    """Let a plugin import its own `files` afresh: after every library, and before other plugins' of the same name."""
    stems = {Path(file).stem for file in files}
    for name, module in list(sys.modules.items()):
        loaded = getattr(module, "__dict__", {}).get("__file__") or ""
        if name != "__main__" and (loaded in files or (name in stems and str(Path(loaded).parent) in _ADDED_PATHS)):
            del sys.modules[name]
    if str(folder) not in sys.path or str(folder) in _ADDED_PATHS:
        _ADDED_PATHS.add(str(folder))
        others = [path for path in sys.path if path != str(folder)]
        sys.path[:] = sorted([str(folder), *others], key=lambda path: path in _ADDED_PATHS)
    importlib.invalidate_caches()


def _plugin_files(path: Path) -> list[Path]:
    if path.is_dir():
        return [file for file in sorted(path.resolve().glob("*.py")) if not file.name.startswith(("_", "."))]
    if not (path.suffix == ".py" and path.is_file()) and not is_model_file(path):
        raise PorebenchError(f"--plugin {path} is neither a Python file nor a folder nor a model file")
    return [path.resolve()]


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith(f"{porebench_methods.__name__}.")


def _origin(cls: type) -> str:
    return str(getattr(sys.modules.get(cls.__module__), "__file__", None) or cls.__module__)


def _method(cls: type[Detector], parent: Method | None) -> Method:
    paths: dict[Path, None] = {}
    unfiled = []  # a class typed into a notebook is known by its code
    used: set[Path] = set()  # the harness's files that it inherits from or imports
    for ancestor in cls.__mro__[: cls.__mro__.index(Detector)]:
        file = Path(_origin(ancestor)).resolve()
        if not file.is_file():
            unfiled += [_code(value) for name, value in vars(ancestor).items() if name not in _NOT_CODE]
        elif file.is_relative_to(ROOT):
            used.add(file)
        else:
            paths |= dict.fromkeys(own_files(file, built_in=True))
    all_paths = [*paths, *(Path(asset).resolve() for asset in cls.assets)]
    built_in = get_versions(filter(None, map(find_method_component, all_paths)))
    files = [Stamp.of(path) for path in all_paths if not find_method_component(path)]
    file_keys = [digest_source(Path(file.path)) if file.path.endswith(".py") else file.digest for file in files]
    version = digest(cls.name, sorted(file_keys + list_version_keys(built_in)), unfiled, parent and parent.version)
    used = used.union(*map(harness_files, paths))
    harness = HARNESS_COMPONENTS if unfiled else find_harness_components(used)  # a notebook's imports cannot be read
    components = {**built_in, **get_versions(harness), **(parent.components if parent else {})}
    return Method(cls, (*files, *(parent.files if parent else ())), version, parent, components)


def _around(row: Method, inner: Method) -> Method:
    """A model file's row, which also depends on all that its method depends on."""
    version, components = digest(row.version, inner.version), {**row.components, **inner.components}
    return replace(row, files=row.files + inner.files, version=version, components=components)


def _code(value: object) -> str:
    function = getattr(value, "__func__", value)
    return digest_bytes(marshal.dumps(function.__code__, 2)) if inspect.isfunction(function) else repr(value)


def list_methods(plugins: Iterable[PathLike] = ()) -> pd.DataFrame:
    """Every method, with its family and its parameters' defaults, and every plugin that failed to import."""
    import pandas as pd

    registry = Registry(plugins)
    rows: list[dict[str, object]] = []
    for name in registry.names():
        cls = registry.get(name).cls
        summary = (cls.__doc__ or "").strip().partition("\n")[0]
        rows.append(
            {"name": name, "available": True, "family": cls.family(), "in_all": cls.in_all, "summary": summary}
            | {"parameters": " ".join(f"{key}={value}" for key, value in cls.parameters().items())}
        )
    for name, error in registry.unavailable.items():
        rows.append({"name": name, "available": False, "summary": f"unavailable: {error}"})
    return pd.DataFrame(rows)
