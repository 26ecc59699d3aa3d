"""Compare a network's settings at `quick` on validation images alone, to choose a default. L3-SF must be registered.

\b
python scripts/choose_defaults.py dahia width=0.25 width=0.5
python scripts/choose_defaults.py --protocol L3SF-cross deepdomainpore adaptation=0.005 adaptation=0.0005
"""

import time

import click

from porebench import Training
from porebench.plugins.registry import Registry
from porebench.plugins.settings import assign_settings
from porebench.runs.fitting import best_variant, choices_of, fit_lineage
from porebench.runs.splits import ResolvedProtocol
from porebench.scoring.criteria import ONE_TO_ONE, Criterion
from porebench.scoring.curves import Yardstick

JUDGED = 15  # images of R4


@click.command(help=__doc__)
@click.option("--protocol", default="L3SF", show_default=True, help="Its last fold is used.")
@click.argument("method")
@click.argument("choices", nargs=-1, metavar="KEY=VALUE[,KEY=VALUE]...")
def main(protocol: str, method: str, choices: tuple[str, ...]) -> None:
    resolved = ResolvedProtocol(protocol)
    split = resolved.with_unlabelled(resolved.splits[-1], "quick")
    train = [item.load() for item in split.train]
    judged = (split.target or split.validation)[:JUDGED]
    training = Training(train, unlabelled=[item.load().image for item in split.unlabelled])
    yardstick = Yardstick(Criterion.parse(ONE_TO_ONE))
    chosen = Registry().get(method)
    for choice in choices:
        settings = assign_settings([chosen], dict(pair.split("=") for pair in choice.split(",")))[method]
        start = time.process_time()
        detector = fit_lineage(
            chosen,
            settings.list_by_stage(len(chosen.lineage())),
            lambda _, stage: stage.fit(training),
            budget="quick",
            seed=0,
            device="cpu",
        )
        seconds = time.process_time() - start
        variants = choices_of(detector, {}, learns=False, title=method).variants
        *_, f = best_variant(detector, variants, judged, yardstick, method)
        click.echo(f"{method} {choice}: one-to-one F {f:.2f}, after {seconds:.0f} s of processor time")


if __name__ == "__main__":
    main()
