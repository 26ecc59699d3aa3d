"""The data sets that a user has registered."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from ..core.console import note
from ..core.errors import PorebenchError, unknown
from ..core.files import PathLike, home, slug, write_whole
from ..core.memos import Memo
from .checks import check_annotations, has_dark_pores, has_white_ridges
from .datasets import STATEMENTS, Dataset, Registration, scan
from .images import image_turn
from .items import Item, files_of
from .points import Axes
from .standins import STAND_INS, stand_in
from .turns import UPRIGHT
from .units import Unit

if TYPE_CHECKING:
    import pandas as pd


def data_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise PorebenchError(f"{name!r} cannot name a data set; use up to 60 letters, digits, '-', '_' or '.'")
    return "l3sf" if name.lower() == "l3-sf" else name.lower()


def registered() -> dict[str, Registration]:
    registrations = {}
    for file in sorted((home("data") / "datasets").glob("*.json")):
        try:
            registrations[file.stem] = Registration.model_validate_json(file.read_bytes())
        except ValidationError:
            raise PorebenchError(f"{file} is damaged or from a newer porebench; add {file.stem} again") from None
    return registrations


def add_data(
    name: str,
    path: PathLike,
    *,
    axes: Axes | None = None,
    origin: float | None = None,
    dpi: float | None = None,
    unit: Unit | None = None,
    group: str | None = None,
    unlabelled: bool | None = None,
    invert: bool | None = None,
    forget: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Check a folder, register it as `name` and return its counts. The files stay where they are.

    What was stated when `name` was last added still holds, unless it is stated anew or named in `forget`, which
    takes keywords such as "group", or "all".
    """
    import pandas as pd

    name = data_name(name)
    file = home("data") / "datasets" / f"{name}.json"
    given: dict[str, Any] = {"axes": axes, "origin": origin, "dpi": dpi, "unit": unit}
    given |= {"group": group, "unlabelled": unlabelled, "invert": invert}
    stated: dict[str, Any] = {field: value for field, value in given.items() if value is not None}
    dropped = {*stated, *_forgotten(forget)}
    kept = {field: value for field, value in _earlier_statements(file).items() if field not in dropped}
    registration = Registration(name=name, path=Path(path).expanduser().resolve(), **kept, **stated)
    try:
        row = _checked(registration)
    except PorebenchError as error:
        raise PorebenchError(f"{error} ({_reminder(name, kept)})" if kept else str(error)) from None
    write_whole(file, registration.model_dump_json(indent=2), durable=True)
    if kept:
        note(_reminder(name, kept))
    return pd.DataFrame([row])


def _earlier_statements(file: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, ValidationError):  # adding a set again is how a damaged entry is mended
        return Registration.model_validate_json(file.read_bytes()).statements()
    return {}


def _forgotten(forget: str | Sequence[str]) -> Sequence[str]:
    texts = [forget] if isinstance(forget, str) else forget
    fields = [field.strip() for text in texts for field in text.split(",")]
    for field in fields:
        if field not in (*STATEMENTS, "all"):
            raise unknown("option to forget", field, (*STATEMENTS, "all"))
    return STATEMENTS if "all" in fields else fields


def _reminder(name: str, kept: Mapping[str, object]) -> str:
    options = " ".join(
        f"--{'' if value else 'no-'}{field}" if isinstance(value, bool) else f"--{field} {value}"
        for field, value in kept.items()
    )
    return f"{name} keeps {options} from an earlier `data add`; `data add --forget {','.join(kept)}` drops that"


def list_data() -> pd.DataFrame:
    """The registered data sets."""
    import pandas as pd

    rows = [registration.model_dump(mode="json", exclude={"format"}) for registration in registered().values()]
    return pd.DataFrame(rows, columns=[field for field in Registration.model_fields if field != "format"], dtype=object)


def check_data(name: str | None = None) -> pd.DataFrame:
    """Read every file of one registered set, or of all, and return the counts."""
    import pandas as pd

    registrations = registered()
    if name is not None and data_name(name) not in registrations:
        raise unknown("registered data set", name, registrations)
    if not registrations:
        raise PorebenchError("no data set is registered; add one with `porebench data add NAME PATH`")
    return pd.DataFrame([_checked(s) for s in registrations.values() if name is None or s.name == data_name(name)])


def _is_inverted(registration: Registration, dataset: Dataset) -> bool:
    if registration.invert is not None:
        return registration.invert
    judge = has_dark_pores if dataset.annotated else has_white_ridges
    if inverted := judge(spot_check(dataset.annotated or dataset.unlabelled, with_turned=False)):
        note(f"{registration.name}: its pores are dark and its ridges white, so it is read inverted")
    return inverted


def _checked(registration: Registration) -> dict[str, object]:
    dataset = scan(registration)
    if _is_inverted(registration, dataset):
        dataset = dataset.inverted()
    if not dataset.annotated:
        note(f"{registration.name}: no image has a point file of the same name, so all are unlabelled")
    subsets = Counter(item.subset for item in dataset.annotated if item.subset)
    return {
        "name": registration.name,
        "images": len(dataset.annotated),
        "pores": check_annotations(registration, dataset.annotated),
        "fingers": len({item.finger for item in dataset.annotated}) if registration.group else None,
        "unlabelled": len(dataset.unlabelled),
        "subsets": ", ".join(f"{subset}: {count}" for subset, count in subsets.items()),
        "synthetic": dataset.synthetic,
    }


def open_data(names: Collection[str], given: Mapping[str, PathLike | None], synthetic: bool) -> dict[str, Dataset]:
    """The sets that a protocol uses: from `given` paths, from the register, or all as stand-ins."""
    registrations, unchecked = registered(), set()
    for name, path in given.items():
        if name not in names:
            raise PorebenchError(f"--data {name}: this protocol uses {', '.join(sorted(names))}")
        if path is not None:
            if synthetic:
                raise PorebenchError(f"--synthetic would ignore --data {name}; give one of the two")
            folder = Path(path).expanduser().resolve()
            if name not in registrations or registrations[name].path != folder:
                stated = registrations[name].statements() if name in registrations else {}
                registrations[name] = Registration(name=name, path=folder, **stated)
                unchecked.add(name)
    missing = sorted(name for name in names if name not in registrations)
    if synthetic or (len(missing) == len(names) and set(names) <= set(STAND_INS) and not given):
        datasets = {name: stand_in(name) for name in names}
        commands = " and ".join(f"`porebench data add {name} PATH`" for name in sorted(names))
        note(f"Using synthetic stand-in data, not the real images. Register those with {commands}.")
        return datasets
    for name in missing:
        remedy = f"register it with `porebench data add {name} PATH`"
        if name == "l3sf":
            remedy = f"download it with `porebench data get l3sf`, or {remedy}"
        elif set(names) <= set(STAND_INS):
            remedy += ", or run on stand-ins with --synthetic"
        raise PorebenchError(f"data set {name} is not registered; {remedy}")
    return {name: _spot_checked(registrations[name], with_turned=name in unchecked) for name in names}


def _spot_checked(registration: Registration, *, with_turned: bool) -> Dataset:
    """The set with dark ridges, once some of its annotations are found to lie on pores. The verdict is remembered."""
    dataset = scan(registration)

    def check() -> bool:
        inverted = _is_inverted(registration, dataset)
        annotated = (dataset.inverted() if inverted else dataset).annotated
        check_annotations(registration, spot_check(annotated, with_turned=with_turned))
        return inverted

    items = dataset.annotated or dataset.unlabelled
    with Memo("checks", registration.path) as memo:
        inverted = memo.answer(registration.name, files_of(items), repr((registration, with_turned, items)), check)
    return dataset.inverted() if inverted else dataset


def open_one(name_or_path: PathLike) -> Dataset:
    """A registered set by its name, or any folder. There, images without annotations may lie among the others."""
    registrations, text = registered(), os.fspath(name_or_path)
    folder = Path(text).expanduser().resolve()
    if isinstance(name_or_path, str) and text.lower() in (*registrations, "l3sf", "l3-sf"):
        name = data_name(text)
        if name in registrations and folder.is_dir() and folder != registrations[name].path:
            note(f"{text} is taken as the data set at {registrations[name].path}; ./{text} names the folder here")
        if name in registrations or not folder.is_dir():
            return open_data([name], {}, synthetic=False)[name]
    if not folder.is_dir():
        raise PorebenchError(f"{text} is neither a folder nor a registered data set; see `porebench data list`")
    same_folder = (each for each in registrations.values() if each.path == folder)
    registration = next(same_folder, Registration(name=slug(folder.name).lower(), path=folder))
    return _spot_checked(registration.model_copy(update={"unlabelled": True}), with_turned=True)


def spot_check(items: Sequence[Item], *, with_turned: bool) -> list[Item]:
    """A dozen items spread over a set, and perhaps all those whose image has an orientation tag."""
    step = -(-len(items) // 12)
    return [
        item for i, item in enumerate(items) if i % step == 0 or (with_turned and image_turn(item.image) != UPRIGHT)
    ]
