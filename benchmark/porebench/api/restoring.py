"""A stored run's detector."""

from itertools import zip_longest

from ..core.console import note
from ..core.errors import PorebenchError, one_line
from ..plugins.detector import Detector, Settings
from ..plugins.lineage import load_lineage
from ..plugins.registry import Assigned, Method, Registry
from ..plugins.settings import assign_settings, recorded_settings
from ..runs.jobs import code_version
from ..store.runfile import Run


def restore(run: Run, registry: Registry, device: str, settings: Settings) -> Detector:
    """A stored run's detector, with its weights and its tuned post-processing."""
    method = method_of(run, registry)
    return restored(run, method, device, assign_settings([method], settings)[method.cls.name])


def method_of(run: Run, registry: Registry) -> Method:
    record = run.record
    if record.method not in registry.names():
        raise PorebenchError(f"run {record.id} is of {record.method}, which is not loaded; give its file with --plugin")
    return registry.get(record.method)


def restored(run: Run, method: Method, device: str, changes: Assigned) -> Detector:
    record = run.record
    # `changed` has what the budget set at the time, which need not be what it sets today.
    assigned = recorded_settings(method, record.changed | record.tuned).overridden_by(changes)
    classes, states = [stage.cls for stage in method.lineage()], run.load_states()
    # A run of 0.2.0 has no parents' weights. It loads if its own stage has weights, as `deeprespore-ft` does.
    stages = zip(classes, states, strict=False) if record.weights else zip_longest(classes, states)
    if any(state is None and cls.learns() and (record.training_images or cls.needs_training) for cls, state in stages):
        raise PorebenchError(f"run {record.id} holds no weights; use one that `porebench run` stored with them")
    if code_version(method) != record.version:
        note(f"{record.method} has changed since run {record.id}; its weights are used with today's code")
    try:
        return load_lineage(classes, assigned.list_by_stage(len(classes)), states + [None] * len(classes), device)
    except (RuntimeError, KeyError) as error:
        raise PorebenchError(
            f"the weights of run {record.id} do not fit {record.method} as it is now; run it again "
            f"({one_line(error)[:120]})"
        ) from None
