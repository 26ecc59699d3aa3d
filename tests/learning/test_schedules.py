import pytest
from torch import nn

from porebench import Recipe, train
from porebench.learning.recipe import CROSS_ENTROPY, cone
from porebench.learning.schedules import Schedule

RECIPE = Recipe(cone(4), CROSS_ENTROPY, batch=2, crop=16)
# A 3 x 3 convolution to 4 channels runs forward and for its weights; a 1 x 1 one to 1 channel also for its input.
STEP_FLOPS = 2 * 2 * 16 * 16 * (2 * 9 * 4 + 3 * 4)


def module():
    return nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.Conv2d(4, 1, 1))


def test_steps_follow_from_the_counted_arithmetic_unless_they_are_stated(finger):
    counted = train(net := module(), RECIPE.but(flops=7 * STEP_FLOPS), [finger()])
    assert (counted.steps, counted.flops) == (7, 7 * STEP_FLOPS)
    assert net[1].num_batches_tracked == 7  # counting leaves no trace
    stated = train(module(), RECIPE.but(flops=7 * STEP_FLOPS, steps=3), [finger()])
    assert (stated.steps, stated.flops) == (3, 3 * STEP_FLOPS)


def test_standard_trains_until_validation_stops_improving(finger):
    recipe = RECIPE.on_crops("standard").but(batch=2, crop=16, validate_every=1)
    scores = iter([80, 81, 80, 82, *[82.01] * 50])
    history = train(module(), recipe, [finger()], validate=lambda: next(scores))
    assert history.steps == 4 + 4 * 2  # four plateaus of two validations each
    schedule = Schedule.of(recipe, patches=0, step_flops=1, validated=True)
    rates = [schedule.rate(1000, history.validations[:count]) for count in (4, 6, 8, 10)]
    assert rates == pytest.approx([1, 0.3, 0.09, 0.027])


@pytest.mark.parametrize(("steps", "validated", "expected"), [(50, True, 50), (None, False, 4000)])
def test_standard_anneals_where_its_end_is_known(steps, validated, expected):
    schedule = Schedule.of(RECIPE.on_crops("standard").but(steps=steps), patches=0, step_flops=1, validated=validated)
    assert schedule.steps == expected and schedule.rate(expected - 1) < 0.03
