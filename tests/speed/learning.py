"""Training, and each built-in method on its own."""

import torch
from timing import L3SF, fingerprint, plain_baseline, report, timed
from torch import nn

from porebench import Training
from porebench.plugins.registry import Registry
from porebench.runs.splits import ResolvedProtocol
from porebench.scoring.criteria import Criterion
from porebench.scoring.curves import Truth, Yardstick


def training():
    plain = plain_baseline()
    optimiser, patches = torch.optim.Adam(plain.parameters()), torch.rand(128, 1, 17, 17)

    def step():
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy(plain(patches), patches[..., :1, :1]).backward()
        optimiser.step()

    survey = timed(step, 15) / 128 * 2e6
    if not L3SF:
        return print("training: set POREBENCH_L3SF for the rows on real images")
    [split] = ResolvedProtocol("L3SF", {"l3sf": L3SF}).chosen(5)
    train, validation = ([item.load() for item in items] for items in (split.train, split.validation[::5]))
    truths = [Truth(sample.pores, sample.image.shape) for sample in validation]
    for name in ("baseline", "fastpore"):
        detector = Registry().get(name).create("quick", {})
        seconds = timed(lambda d=detector: d.fit(Training(train)), 1, warm=False)
        _, f = Yardstick(Criterion.parse("bidirectional"), 8).best(
            [detector.detect(s.image) for s in validation], truths
        )
        against = (survey, "2.0 M patches at the plain rate") if name == "baseline" else ()
        report(
            "training", f"{name} at quick on L3SF fold 5, to bidirectional F {f:.1f} on validation", seconds, *against
        )


def methods():
    registry, image = Registry(), fingerprint(21, (512, 512)).image
    samples = [fingerprint(seed, (256, 256)) for seed in range(8)]
    for name in registry.names():
        detector = registry.get(name).create(
            "quick", {"steps": 40} if hasattr(registry.get(name).cls, "recipe") else {}
        )
        if detector.parent:
            detector.source.use(detector.source.module())
        given = Training(samples, unlabelled=[image], target=samples)
        seconds = timed(lambda d=detector, given=given: d.fit(given), 1, warm=False)
        if hasattr(detector, "recipe"):
            report("methods", f"{name}: 40 steps at quick", seconds)
        report("methods", f"{name}: detect, 512 x 512", timed(lambda d=detector: d.detect(image), 3))


SECTIONS = (training, methods)
