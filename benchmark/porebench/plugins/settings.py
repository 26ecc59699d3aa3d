"""From what a user gives to `--set` to each method's own parameters."""

from collections.abc import Iterable, Sequence

from ..core.console import note
from ..core.errors import PorebenchError, unknown
from .detector import Detector, Settings
from .registry import Assigned, Method


def assign_settings(methods: Sequence[Method], settings: Settings) -> dict[str, Assigned]:
    """Each method's share of `KEY=VALUE` and `METHOD.KEY=VALUE`. A setting that none takes is an error.

    Methods can mean different things by one name, so `KEY=VALUE` goes to those that can take the value.
    """
    family = {member.cls.name: member.cls for method in methods for member in method.lineage()}
    for name in settings:
        target, _, key = name.rpartition(".")
        if target and target not in family:
            raise PorebenchError(f"--set {name}: {unknown('method of this run', target, family)}")
        known = {key for cls in ([family[target]] if target else family.values()) for key in cls.parameters()}
        if key not in known:
            raise PorebenchError(f"--set {name}: {unknown('parameter', key, known)}")
    unfit = {name: _unfit(family.values(), name, settings) for name in settings if "." not in name}
    for key, names in unfit.items():
        if names:
            note(f"--set {key}={settings[key]} is skipped for {', '.join(names)}, whose {key} takes other values")

    def share(method: Method) -> Assigned:
        cls = method.cls
        general = {key: v for key, v in settings.items() if key in cls.parameters() and cls.name not in unfit[key]}
        aimed = {key.partition(".")[2]: v for key, v in settings.items() if key.startswith(f"{cls.name}.")}
        return Assigned(cls.checked(general | aimed), share(method.parent) if method.parent else None)

    return {method.cls.name: share(method) for method in methods}


def recorded_settings(method: Method, recorded: Settings) -> Assigned:
    """The settings in a stored run, which names its parent's `PARENT.KEY`."""
    own = {key: value for key, value in recorded.items() if "." not in key}
    inherited = {key.partition(".")[2]: value for key, value in recorded.items() if key not in own}
    return Assigned(own, recorded_settings(method.parent, inherited) if method.parent else None)


def _unfit(classes: Iterable[type[Detector]], key: str, settings: Settings) -> list[str]:
    """The methods whose parameter `key` cannot take its value. It is an error if none can."""
    takers = [cls for cls in classes if key in cls.parameters()]
    refusals = {}
    for cls in takers:
        try:
            cls.checked({key: settings[key]})
        except PorebenchError as error:
            refusals[cls.name] = error
    if len(refusals) == len(takers):
        by_reason = {str(error).removeprefix(name): str(error) for name, error in refusals.items()}
        raise PorebenchError("; ".join(by_reason.values()))
    return [name for name in refusals if f"{name}.{key}" not in settings]
