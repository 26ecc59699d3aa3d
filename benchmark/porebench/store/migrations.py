"""Reading what earlier releases stored."""

import json
import zipfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import porebench_protocols

from ..core.code_version import METHODS_DIRECTORY, load_manifest
from ..core.files import Stamp
from .records import Record, index_fingers
from .roles import Role


def add_finger_indices(record: Record, archive: zipfile.ZipFile) -> Record:
    """Up to 0.2.0, a run's test images name their fingers only in `images.json`."""
    if record.frozen or all(test.fingers is not None for test in record.tests):
        return record
    tests = []
    for test in record.tests:
        images = json.loads(archive.read(f"sets/{record.sets.index(Role.test(test.name))}/images.json"))
        tests.append(test.model_copy(update={"fingers": index_fingers(image.get("finger") for image in images)}))
    return record.model_copy(update={"tests": tuple(tests)})


def split_released_sources(record: Record, sources: Sequence[Stamp]) -> tuple[dict[str, str], list[Stamp]]:
    """The component versions of a run that records none, and those of its `sources` that are the user's own.

    Up to 0.2.0, porebench's own files are among the sources. Those of 0.1.0 have no version.
    """
    if record.recipe == 1:
        built_in_directories = METHODS_DIRECTORY, Path(porebench_protocols.__path__[0]).resolve()
        return {}, [stamp for stamp in sources if Path(stamp.path).parent not in built_in_directories]
    components = _map_released_digests()
    versions = {components[stamp.digest]: "1" for stamp in sources if stamp.digest in components}
    return versions, [stamp for stamp in sources if stamp.digest not in components]


@cache
def _map_released_digests() -> dict[str, str]:
    """The component of each of 0.2.0's files, by the file's digest."""
    return {key: name for name, entry in load_manifest().items() for key in entry.get("released_digests", ())}
