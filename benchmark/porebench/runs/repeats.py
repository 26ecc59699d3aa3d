"""Answering a repeated command from the store, without planning its jobs again.

Planning imports each method, and a network's file imports torch. So the runs that a command came to are remembered.
That is for built-in methods only: a plugin may look at anything as it is imported, and is always planned afresh.
"""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import porebench_methods

from ..core.console import note
from ..core.files import digest
from ..core.memos import Memo, state_of
from ..data.items import files_of
from ..store.runfile import Run
from ..store.stores import Store
from .splits import ResolvedProtocol


class Repeat:
    """One command's entry in the memo of its store. `request` is all that the user asked for, as JSON-like values."""

    def __init__(self, store: Store, resolved: ResolvedProtocol, request: object) -> None:
        self._store, self._name = store, digest(request, resolved.file.path)
        methods = [file for file in Path(porebench_methods.__path__[0]).rglob("*") if file.suffix != ".pyc"]
        items = list(chain(*(chain(each.annotated, each.unlabelled) for each in resolved.datasets.values())))
        self._files = [*sorted(filter(Path.is_file, methods)), *files_of(items)]
        protocol = resolved.file.digest, resolved.protocol.model_dump_json()
        self._facts = digest(protocol, resolved.digest, resolved.synthetic, repr(items))
        self._state = state_of(self._files, self._facts)

    def runs(self) -> list[Run] | None:
        """The runs that it came to last time, if nothing that it reads has changed and all are still as they were."""
        kept = Memo("commands", self._store.folder).recall(self._name, self._state)
        if kept is None:
            return None
        origins, notes = kept
        runs = []
        for key, origin in origins.items():
            run = self._store.intact_run(key, quiet=True)
            if run is None or _origin(run) != origin:
                return None
            runs.append(run)
        for message in notes:
            note(message)
        return runs

    def remember(self, runs: Sequence[Run], notes: Sequence[str]) -> None:
        """`notes` are those that planning gave, such as why a method is skipped."""
        if state_of(self._files, self._facts) == self._state:
            with Memo("commands", self._store.folder) as memo:
                memo.keep(self._name, self._state, ({run.record.id: _origin(run) for run in runs}, notes))


def _origin(run: Run) -> str:
    return digest(run.record.origin.model_dump())
