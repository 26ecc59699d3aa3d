"""The files that a method's parameters name, such as `--set checkpoint=best.pt`."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

from ..core.files import Stamp, digest
from ..plugins.detector import Detector, Settings

NamedFiles = Mapping[str, tuple[Stamp, ...]]  # by parameter

_seen: dict[Path, Stamp] = {}  # so that a large checkpoint is read once, and not once for each job


def named_files(cls: type[Detector], budget: str, settings: Settings) -> NamedFiles:
    """The files behind each parameter's value, whether it was set, is the default or may be picked by tuning."""
    named = {
        name: tuple(map(_stamp, chain(*map(_files, texts))))
        for name, texts in possible_paths(cls, budget, settings).items()
    }
    return {name: stamps for name, stamps in named.items() if stamps}


def possible_paths(cls: type[Detector], budget: str, settings: Settings) -> dict[str, list[str | Path]]:
    """By parameter, the values that name a file if one of that name exists."""
    possible = {}
    for name, default in cls.parameters(budget).items():
        if name in cls.written_paths or cls.is_choice(name):
            continue
        if texts := list(_texts(settings.get(name, [default, *cls.tune.get(name, ())]))):
            possible[name] = texts
    return possible


def content_of(named: NamedFiles) -> str:
    """A digest of what the files hold, wherever they lie. It is empty if there are none."""
    return digest({name: [stamp.digest for stamp in stamps] for name, stamps in named.items()}) if named else ""


def _texts(value: object) -> Iterator[str | Path]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        for member in sorted(value, key=str) if isinstance(value, set | frozenset) else value:
            yield from _texts(member)
    elif isinstance(value, str | Path):
        yield value


def _files(text: str | Path) -> Iterator[Path]:
    try:
        path = Path(text).expanduser().absolute()
        is_file, is_folder = path.is_file(), path.is_dir()
    except OSError, RuntimeError:
        return  # text that cannot be a path
    if is_file:
        yield path
    elif is_folder and not Path.cwd().is_relative_to(path.resolve()):  # "" and "." name no model
        yield from (file for file in sorted(path.rglob("*")) if file.is_file() and file.suffix != ".pyc")


def _stamp(path: Path) -> Stamp:
    if path not in _seen or _seen[path].touched():
        _seen[path] = Stamp.of(path)
    return _seen[path]
