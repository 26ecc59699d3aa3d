"""What `fit` starts from: a method, the shipped weights or a model file."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..core.errors import PorebenchError
from ..core.files import PathLike, Stamp
from ..plugins.model_file import ModelFile
from ..plugins.pretrained import Pretrained, fitted_class
from ..plugins.registry import Assigned, Method, Registry
from .models import DEFAULT_METHOD, SHIPPED, Model


@dataclass(frozen=True)
class Origin:
    method: Method  # with the class that the model file will hold
    seen: frozenset[str]
    model: ModelFile | type[Pretrained] | None = None  # weights that exist already
    content: str = ""  # a digest of a model file

    def load(self, assigned: Assigned, device: str) -> Model:
        if isinstance(self.model, ModelFile):
            classes = [stage.cls for stage in self.method.lineage()]
            detector = self.model.detector(classes, assigned.list_by_stage(len(classes)), device)
            return Model(detector, self.model.card.threshold, licence=self.model.card.licence)
        assert self.model is not None
        around = self.model()
        around.device = device
        model = Model(around, around.default_threshold).unwrapped()
        state = model.detector.state()
        model.detector.set(assigned.own)
        try:
            model.detector.load_state(state)
        except RuntimeError:
            raise PorebenchError(f"the weights of {around.name} are trained; leave out any --set of its size") from None
        return model


def origin_of(method: Method) -> Origin:
    """A method itself: untrained, or with the weights that it comes with."""
    ready = method.cls if issubclass(method.cls, Pretrained) else None
    return Origin(replace(method, cls=fitted_class(method.cls)), method.get_seen_images(), ready)


def origin_at(start: PathLike, name: str | None, registry: Registry) -> Origin:
    """The network that `--start` names. `name` is any method that was given as well."""
    from ..learning.network import Network

    if start == SHIPPED:
        origin = origin_of(registry.get(f"{DEFAULT_METHOD}-{SHIPPED}"))
    else:
        file = ModelFile.read(Path(start))
        method = origin_of(registry.method_of(file)).method
        origin = Origin(method, frozenset(file.card.seen), file, Stamp.of(file.path).digest)
    own_name = origin.method.cls.name
    if name not in (None, own_name, own_name.removesuffix(f"-{SHIPPED}")):
        raise PorebenchError(f"--start {start} is a model of {own_name}, not of {name}; leave --method out")
    if not issubclass(origin.method.cls, Network):
        raise PorebenchError(f"--start {start}: {own_name} is no network that porebench trains; fit it without --start")
    return origin
