"""The keywords that every function on stored runs shares, as what `report` takes."""

from collections.abc import Mapping, Sequence

from ..core.errors import PorebenchError
from ..core.files import PathLike
from ..plugins.detector import method_names
from ..report.groups import Group
from ..report.naming import Naming, named_rows
from ..report.selection import Selection, select
from ..store.runfile import Run
from ..store.stores import Folders

Names = str | Sequence[str] | None  # one text may hold several, with commas between
Folds = int | Sequence[int] | None


def selected(
    results: Folders, protocol: PathLike | None, methods: Names, budget: str | None, fold: Folds, outdated: bool
) -> Selection:
    name = str(protocol or "")
    if name.lower().endswith(".toml"):
        from ..runs.protocol import find_protocol

        name = find_protocol(name)[0].name
    folds = [fold] if isinstance(fold, int) else fold or ()
    return select(results, protocol=name, methods=methods, budget=budget, folds=folds, outdated=outdated)


def naming_of(rename: Mapping[str, str] | None, order: Names) -> Naming:
    return Naming(rename or {}, method_names(order) if order else ())


def chosen_rows(
    results: Folders,
    protocol: PathLike | None,
    methods: Names,
    budget: str | None,
    fold: Folds,
    outdated: bool,
    rename: Mapping[str, str] | None,
    order: Names,
) -> list[Group]:
    """The selected runs as the rows of a table, under the user's names and in their order."""
    return named_rows(selected(results, protocol, methods, budget, fold, outdated).runs, naming_of(rename, order))


def of_grids(runs: Sequence[Run]) -> list[Run]:
    if searched := [run for run in runs if run.record.searched is not None]:
        return searched
    raise PorebenchError("there are no grid runs here; make some with `porebench grid`")
