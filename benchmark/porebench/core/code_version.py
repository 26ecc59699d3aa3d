"""The versions of the code that determines a run's output.

A component is a part of the harness, or one file of a built-in method. The manifest holds each component's version,
which changes only with its output, and the digest of the source that this version was recorded for. Other source is a
local edit, and its digest takes the place of the version.
"""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NotRequired, TypedDict

import porebench_methods

from .files import digest, digest_bytes

# Raise this when a change outside all components alters the output of methods.
OUTPUT_VERSION = 3

ROOT = Path(__file__).resolve().parents[1]
METHODS_DIRECTORY = Path(porebench_methods.__path__[0]).resolve()
MANIFEST_PATH = ROOT / "core" / "code_versions.json"
METHOD_PREFIX, EDITED_PREFIX = "methods/", "edited "

# Files and directories under ROOT. Every method depends on `imaging`, and on each other component that it imports or
# inherits from. A run also depends on `sensors` and `generator` if its images pass through them.
HARNESS_COMPONENTS = {
    "imaging": ("imaging", "core/pores.py"),
    "filters": ("plugins/filtering.py",),
    "learning": ("learning", "plugins/exported.py", "plugins/maps.py", "plugins/pretrained.py"),
    "sensors": ("data/sensors.py",),
    "generator": ("data/generator",),
}
Versions = Mapping[str, str]  # by component


class ManifestEntry(TypedDict):
    version: int
    source: str
    # Release 0.2.0 had version 1, and identified it by these digests of its files.
    released_digests: NotRequired[list[str]]


@cache
def load_manifest() -> dict[str, ManifestEntry]:
    manifest: dict[str, ManifestEntry] = json.loads(MANIFEST_PATH.read_text("utf-8"))
    return manifest


def list_component_files(component: str) -> list[Path]:
    if component.startswith(METHOD_PREFIX):
        return [METHODS_DIRECTORY / component.removeprefix(METHOD_PREFIX)]
    paths = [ROOT / name for name in HARNESS_COMPONENTS[component]]
    files = [file for path in paths for file in (path.rglob("[!.]*") if path.is_dir() else [path])]
    return [file for file in files if file.suffix in (".py", ".onnx")]


def digest_source(path: Path) -> str:
    """The digest of a file that code depends on. A Python file's is the same with CRLF and LF line ends."""
    content = path.read_bytes()
    return digest_bytes(content.replace(b"\r\n", b"\n") if path.suffix == ".py" else content)


def digest_component(component: str) -> str:
    return digest(sorted(digest_source(path) for path in list_component_files(component) if path.is_file()))


# A process imports the harness once, so a later edit does not reach it.
_digest_harness_component = cache(digest_component)


def get_version(component: str) -> str | None:
    """The manifest's version, or `EDITED_PREFIX` and the source digest. None if there is no such component."""
    if not (entry := load_manifest().get(component)):
        return None
    source = (_digest_harness_component if component in HARNESS_COMPONENTS else digest_component)(component)
    return str(entry["version"]) if source == entry["source"] else EDITED_PREFIX + source


def get_versions(components: Iterable[str]) -> dict[str, str]:
    return {component: version for component in sorted(components) if (version := get_version(component))}


def list_version_keys(versions: Versions) -> list[str]:
    """What `versions` contribute to a run's id. Version 1 gives the ids that 0.2.0 stored, so they are still found."""
    keys = []
    for component, version in versions.items():
        released_digests = load_manifest()[component].get("released_digests") if version == "1" else None
        keys += released_digests or [f"{component} {version}"]
    return sorted(keys)


def find_method_component(path: Path) -> str | None:
    """The component of a built-in method's file. A user's own file has none, even in the methods directory."""
    component = METHOD_PREFIX + path.name
    return component if path.parent == METHODS_DIRECTORY and component in load_manifest() else None


def find_harness_components(module_paths: Iterable[Path]) -> set[str]:
    """The components that a method depends on if it uses these files of the harness."""
    paths = set(module_paths)
    components = {"imaging", *(name for name in HARNESS_COMPONENTS if paths.intersection(list_component_files(name)))}
    return components | {"sensors"} if "generator" in components else components
