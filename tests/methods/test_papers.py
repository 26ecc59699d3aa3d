"""Facts that the two papers and their code state."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from porebench import Training, check_method, list_methods, read_image, read_points, train
from porebench.learning import network
from porebench.learning.geometry import measure
from porebench.learning.recipe import QUICK_FLOPS
from porebench.learning.schedules import Schedule
from porebench.plugins.registry import Assigned, Registry
from porebench.scoring.criteria import one_to_one
from porebench_methods.deepdomainpore import reverse_gradient
from porebench_methods.dpf import distances_to_other_kind, ring

NAMES = list_methods()["name"].tolist()
NETWORKS = [name for name in NAMES if hasattr(Registry().get(name).cls, "recipe")]
PRECISIONS = ["fp32", "bf16"]


def create(name, budget="paper", **settings):
    return Registry().get(name).create(budget, settings)


def convolutions(module):
    return [(c.out_channels, c.kernel_size[0]) for c in module.modules() if isinstance(c, nn.Conv2d)]


def kernels(module):
    return [layer.weight for layer in module.modules() if isinstance(layer, nn.Conv2d)]


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize("name", NAMES)
def test_every_method_conforms(name):
    checks = check_method(name)
    assert len(checks) == 8 and checks["passed"].all(), checks.to_string()


def test_layer_shapes_and_parameter_counts():
    baseline, dahia, su = (create(name).module() for name in ("baseline", "dahia", "su"))
    assert convolutions(baseline) == [(40, 3)] * 7 + [(1, 3)] and count(baseline) == 87_681
    assert convolutions(dahia) == [(32, 3), (64, 3), (128, 3), (1, 5)]
    assert [width for width, _ in convolutions(su)] == [64, 64, 128, 128, 256, 256, 512, 4096, 1]
    assert round(count(su) / 1e6, 1) == 21.2
    assert convolutions(create("deeppore").module()) == [(64, 3)] * 9 + [(1, 3)]
    residual = create("deeprespore").module()
    table_one = [(64, 7), *[(width, 3) for width in (64, 128, 256, 512) for _ in range(4)], (1, 3)]
    assert [layer for layer in convolutions(residual) if layer[1] > 1] == table_one
    assert round(count(residual) / 1e6, 1) == 11.2
    adapted = create("deepdomainpore").module()
    assert count(adapted) == count(residual) + 2 and [type(last) for last in adapted[-2:]] == [nn.BatchNorm2d, nn.ReLU]


@pytest.mark.parametrize(
    ("name", "side", "padded"),
    [
        *((name, 17, False) for name in ("baseline", "dahia", "su", "shen")),
        ("deeppore", 21, True),
        ("deeprespore", 41, True),
    ],
)
def test_receptive_fields(name, side, padded):
    geometry = measure(create(name, "quick").module())
    assert (2 * (geometry.margin + geometry.halo) + 1, geometry.margin == 0) == (side, padded)


def test_all_48_baseline_variants_shrink_their_patch_to_one_pixel():
    space = Registry().get("baseline").cls.grid[0]
    variants = [dict(zip(space, values, strict=True)) for values in product(*space.values())]
    assert len(variants) == 48
    for variant in variants:
        module, patch = create("baseline", **variant).module(), variant["patch"]
        assert module(torch.rand(2, 1, patch, patch)).shape == (2, 1, 1, 1)
        assert len(convolutions(module)) == (-(-(patch // 2) // 2) if variant["pooling"] else patch // 2)


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("baseline", {"optimiser": "adam", "learning_rate": 1e-3, "batch": 128, "patience": 10, "sampler": "balanced"}),
        ("dahia", {"optimiser": "sgd", "learning_rate": 0.1, "batch": 256, "validate_every": 1000, "patience": 5}),
        ("su", {"optimiser": "sgd", "learning_rate": 0.1, "batch": 256, "crop": 1}),
        ("deepdomainpore", {"learning_rate": 1e-4, "batch": 8, "steps": 93_600, "crop": 80, "stride": 10}),
        ("deeprespore-ft", {"learning_rate": 0.01, "epochs": 20, "sampler": "grid"}),
    ],
)
def test_paper_is_the_published_recipe(name, facts):
    recipe = create(name).recipe("paper")
    assert {key: getattr(recipe, key) for key in facts} == facts
    assert create(name).tile == (80 if name.startswith("deep") else None)


def test_the_reversed_gradient_is_exactly_minus_lambda_times_the_plain_one():
    x, classifier = torch.randn(4, 6, requires_grad=True), nn.Linear(6, 2)
    [plain] = torch.autograd.grad(classifier(x).softmax(1)[:, 0].sum(), x)
    [reversed_] = torch.autograd.grad(classifier(reverse_gradient(x, 0.005)).softmax(1)[:, 0].sum(), x)
    assert torch.equal(reverse_gradient(x, 0.005), x) and torch.equal(reversed_, -0.005 * plain)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_lambda_reaches_the_weights(finger, precision):
    training = Training([finger(0)], unlabelled=[finger(1).image])
    states = []
    for adaptation in (0, 0, 0.005):
        detector = create("deepdomainpore", "quick", steps=3, adaptation=adaptation, precision=precision)
        detector.fit(training)
        states.append(detector.state()["net.0.0.weight"])
    assert np.array_equal(states[0], states[1]) and not np.array_equal(states[0], states[2])


@pytest.mark.parametrize("precision", PRECISIONS)
def test_fine_tuning_changes_only_the_last_layer(finger, precision):
    settings = {"steps": 3, "precision": precision}
    tuned = Registry().get("deeprespore-ft").create("quick", settings, parent=Assigned(settings))
    tuned.source.fit(Training([finger(0)]))
    before = {name: array.copy() for name, array in tuned.source.state().items()}
    tuned.fit(Training([finger(0)], target=[finger(1)]))
    changed = {name for name, array in tuned.state().items() if not np.array_equal(array, before[name])}
    assert changed == {"net.10.weight", "net.10.bias", "flops"}


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", NETWORKS)
def test_real_steps_at_full_width_under_paper(name, precision, finger, monkeypatch):
    """Kernels are judged, since a bias before a batch norm has no gradient but for rounding."""
    moved = set()

    def watched(module, *arguments, **options):
        before = [kernel.detach().clone() for kernel in kernels(module)]
        history = train(module, *arguments, **options)
        moved.update(id(new) for old, new in zip(before, kernels(module), strict=True) if not torch.equal(old, new))
        return history

    monkeypatch.setattr(network, "train", watched)
    # The published 80 px patches of the 11 M-parameter networks would take most of a minute. A batch norm over
    # two values passes no gradient, so patches with one labelled pixel come in fours.
    sizes = {"crop": 16, "batch": 2} if name.startswith("deep") else {"batch": 4}
    detector = create(name, steps=2, precision=precision, **sizes)
    if detector.parent:
        detector.source.use(detector.source.module())
    detector.fit(Training([finger(0)], unlabelled=[finger(1).image], target=[finger(2)], budget="paper"))
    assert convolutions(detector.net) == convolutions(detector.module())
    assert all(parameter.isfinite().all() for parameter in detector.net.parameters())
    to_train = kernels(detector.net)[-1:] if detector.parent else kernels(detector.net)
    assert moved == set(map(id, to_train))


def test_dpfs_distances_equal_a_walk_from_each_pixel():
    bright = np.random.default_rng(0).random((30, 45)) < 0.07
    distances = distances_to_other_kind(bright)
    for y, x in np.ndindex(bright.shape):
        rays = (bright[y, x::-1], bright[y, x:], bright[y::-1, x], bright[y:, x])
        walked = [min([*np.flatnonzero(ray != bright[y, x]), len(ray), 20]) for ray in rays]
        assert distances[:, y, x].tolist() == walked


def test_dpfs_rings_have_the_surveys_sizes_and_go_round():
    assert [len(ring(number)) for number in range(1, 7)] == [8, 12, 16, 32, 28, 40]
    assert all(np.abs(np.diff(ring(number), axis=0)).max() == 1 for number in (1, 2, 3, 5))


@pytest.mark.parametrize("name", "abcd")
def test_dpf_finds_the_points_of_the_surveys_code(name):
    case = Path(__file__).parents[1] / "data" / "cases" / "dpf" / name
    theirs, image = read_points(case.with_suffix(".csv")).xy, read_image(case.with_suffix(".png"))
    ours, wider = (create("dpf", ring=kind).detect(image).xy for kind in ("survey", "wider"))
    assert one_to_one(theirs, ours, 1).is_true.sum() >= 0.9 * max(len(theirs), len(ours))
    assert one_to_one(theirs, wider, 1).is_found.mean() < 0.8


@pytest.mark.parametrize("name", [name for name in NETWORKS if name != "deeprespore-ft"])
def test_quick_is_the_same_arithmetic_for_every_network(name, finger, monkeypatch):
    """Each stage is planned in full, and then cut to one step."""
    planned, plan = [], Schedule.of

    def one_step(recipe, **facts):
        planned.append(plan(recipe, **facts).steps * facts["step_flops"])
        return Schedule(recipe, 1)

    monkeypatch.setattr(Schedule, "of", one_step)
    create(name, "quick").fit(Training([finger(0)], unlabelled=[finger(1).image]))
    assert sum(planned) == pytest.approx(QUICK_FLOPS, rel=0.01)


def test_the_domain_classifier_is_linear_and_learns_at_the_papers_rate(finger, monkeypatch):
    seen = {}

    def watched(module, *arguments, extra, **options):
        seen.update(layers=list(extra), before=extra[1].weight.detach().clone())
        return train(module, *arguments, extra=extra, **options)

    monkeypatch.setattr(network, "train", watched)
    create("deepdomainpore", "quick", steps=1).fit(Training([finger(0)], unlabelled=[finger(1).image]))
    assert {type(layer) for layer in seen["layers"]} == {torch.nn.Flatten, torch.nn.Linear}
    # Adam's first step moves each weight by its rate.
    assert float((seen["layers"][1].weight.detach() - seen["before"]).abs().max()) == pytest.approx(1e-4, rel=0.02)
    assert create("deepdomainpore").adaptation == 0.005


@pytest.mark.parametrize("name", ["deeppore", "deeprespore", "deeprespore-ft", "deepdomainpore"])
def test_a_regression_keeps_the_weak_peaks_that_it_gives_on_a_dim_sensor(name):
    pore_map = np.zeros((20, 20), np.float32)
    pore_map[5, 9] = 0.015  # the best threshold of one `deeprespore` on L3SF-cross
    assert create(name).read_out(pore_map).xy.tolist() == [[9, 5]]


def test_su_loads_weights_with_either_head(finger):
    plain = create("su", "quick", head="plain", steps=1)
    plain.fit(Training([finger(0)]))
    loaded = create("su", "quick")
    assert isinstance(loaded.module()[-1], torch.nn.BatchNorm2d)
    loaded.load_state(plain.state())
    assert np.array_equal(loaded.pore_map(finger(1).image), plain.pore_map(finger(1).image))


@pytest.mark.parametrize("settings", [{}, {"width": "valley"}, {"readout": "components"}])
def test_dpf_finds_a_closed_pore_and_not_a_valley(settings):
    image = np.tile(np.where(np.arange(84) % 28 < 14, 0.2, 0.8)[:, None], (1, 90)).astype(np.float32)
    image[34:37, 49:52] = 0.8
    assert create("dpf", **settings).detect(image).xy == pytest.approx(np.array([[50, 35]]), abs=1)


@pytest.mark.parametrize(("readout", "precision"), [("maxima", "bf16"), ("nms", "fp32"), ("components", "fp32")])
def test_any_network_takes_any_read_out_and_normalisation(cli, small, readout, precision):
    options = f"--set readout={readout} --set normalise=true --set level=0.3 --set steps=80"
    assert cli.rows(f"{small} --method deeppore {options} --set precision={precision}")[1]["f"] > 80
