"""Starting a new plugin."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template

from ..core.errors import PorebenchError
from ..core.files import PathLike, write_whole
from ..plugins.detector import check_name
from ..plugins.registry import Registry


def new_method(name: str, folder: PathLike = ".", *, network: bool = False, checkpoint: bool = False) -> Path:
    """Write a plugin, and return its path: a filter, a `network` to train, or one for a trained `checkpoint`."""
    if network and checkpoint:
        raise PorebenchError("give --network or --checkpoint, not both")
    check_name(name)
    if name in Registry().names():
        raise PorebenchError(f"there already is a method named {name}; choose another name")
    words = re.split(r"[\W_]+", name)
    path = Path(folder) / f"{'_'.join(words)}.py"
    if path.exists():
        raise PorebenchError(f"{path} already exists; choose another name, or move that file")
    kind = "network" if network else "checkpoint" if checkpoint else "filter"
    template = Template(files("porebench").joinpath("templates", f"{kind}.py.txt").read_text("utf-8"))
    cls = "".join(word.capitalize() for word in words) + "Detector"
    cls = cls if cls.isidentifier() else "MyDetector"
    write_whole(path, template.substitute(name=name, cls=cls, file=path.name, stem=path.stem))
    return path
