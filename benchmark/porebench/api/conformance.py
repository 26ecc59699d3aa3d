"""The checks that every method passes, built-in or not."""

import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ..core.errors import PorebenchError, one_line
from ..core.files import PathLike
from ..core.pores import Array, Pores, Sample
from ..core.tensorfile import load_arrays, save_arrays
from ..data.generator.looks import SCANNERS
from ..data.generator.prints import fingerprint
from ..plugins.detector import Detector, Training, verified
from ..plugins.lineage import State, get_lineage_states, load_lineage
from ..plugins.registry import Method, Registry
from ..runs.fitting import fit_lineage, seed_everything
from ..scoring.criteria import ONE_TO_ONE, Criterion
from ..scoring.curves import Truth, Yardstick

# A network's training is cut this short: enough to find pores, which the axis check needs.
BRIEF = {"steps": 25}


def check_method(name: str, plugins: Iterable[PathLike] = ()) -> pd.DataFrame:
    """A row for each check, with whether it `passed` and why not."""
    subject = _Subject(Registry(plugins).get(name))
    checks: dict[str, Callable[[], object]] = {
        "fits": lambda: subject.detector,
        "points within a wide image, finite scores": lambda: subject.found(_test().image),
        "points within a tall image of odd size": lambda: subject.found(_test().image[:91, :171].T),
        "blank images": lambda: [subject.found(np.full((70, 90), grey, np.float32)) for grey in (0, 0.5, 1)],
        "axis order": subject.axis_order,
        "leaves the image unchanged": subject.image_unchanged,
        "saves and loads": subject.reloads,
        "the same seed gives the same pores": lambda: subject.same_as(subject.twin),
    }
    rows = []
    for check, attempt in checks.items():
        try:
            with redirect_stdout(sys.stderr):
                attempt()
            rows.append((check, True, ""))
        except (Exception, SystemExit) as error:
            rows.append((check, False, one_line(error)))
            if check == "fits":
                break
    return pd.DataFrame(rows, columns=["check", "passed", "problem"])


@cache
def _samples() -> list[Sample]:
    others = [fingerprint(seed, (128, 128), SCANNERS[1000]) for seed in (7, 8)]
    return [*(fingerprint(seed, (128, 176), SCANNERS[1200]) for seed in range(6)), *others]


def _test() -> Sample:
    return _samples()[0]


class _Subject:
    def __init__(self, method: Method) -> None:
        self.method, self.classes = method, [stage.cls for stage in method.lineage()]
        self.settings_by_stage = [
            {**cls.budgets.get("quick", {}), **(BRIEF if hasattr(cls, "recipe") else {})} for cls in self.classes
        ]

    @cached_property
    def detector(self) -> Detector:
        return self.fit_detector()

    @cached_property
    def twin(self) -> Detector:
        return self.fit_detector()

    def fit_detector(self) -> Detector:
        train, validation, target = _samples()[1:5], _samples()[5:6], _samples()[6:]
        scorer, truths = Yardstick(Criterion.parse(ONE_TO_ONE)), [Truth(each.pores) for each in validation]

        def fit_stage(_: int, detector: Detector) -> None:
            unlabelled, labelled = [sample.image for sample in target], target if detector.uses_target_labels else ()
            detector.fit(Training(train, validation, unlabelled, labelled, score=lambda f: scorer.best(f, truths)[1]))

        return fit_lineage(self.method, self.settings_by_stage, fit_stage, budget="quick", seed=0, device="cpu")

    def found(self, image: Array, detector: Detector | None = None) -> Pores:
        detector = detector or self.detector
        seed_everything(0)
        return verified(detector.detect(image.copy()), image)

    def axis_order(self) -> None:
        """On a square image swapped axes stay within bounds, but miss the pores."""
        side = min(_test().image.shape)
        found, pores = self.found(_test().image[:side, :side]), KDTree(_test().pores)
        if found.scores is not None:
            found = found.select(np.argsort(-found.scores)[:60])
        as_given, swapped = (np.count_nonzero(pores.query(xy)[0] <= 3) for xy in (found.xy, found.xy[:, ::-1]))
        if swapped > 2 * as_given + 5:
            raise PorebenchError("the points lie on pores only when swapped; return (x, y) = (column, row)")

    def image_unchanged(self) -> None:
        self.detector.detect(image := _test().image.copy())
        if not np.array_equal(image, _test().image):
            raise PorebenchError("detect() wrote into its image; work on a copy")

    def same_as(self, other: Detector) -> None:
        first, second = self.found(_test().image), self.found(_test().image, other)
        if not (np.array_equal(first.xy, second.xy) and np.array_equal(first.scores, second.scores)):  # type: ignore[arg-type]
            raise PorebenchError("the pores differ; seed what is random, and store all that fit() learns")

    def reloads(self) -> None:
        states = [None if state is None else _save_and_load(state) for state in get_lineage_states(self.twin)]
        self.same_as(load_lineage(self.classes, self.settings_by_stage, states, "cpu"))


def _save_and_load(state: State) -> State:
    with tempfile.TemporaryDirectory() as directory:
        save_arrays(path := Path(directory) / "weights", state)
        return load_arrays(path)[0]
