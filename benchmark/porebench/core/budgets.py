"""How much training a run gets."""

from typing import Literal, get_args

from .errors import unknown

Budget = Literal["quick", "standard", "paper"]
BUDGETS: tuple[Budget, ...] = get_args(Budget)
PRETRAINED = "pretrained"  # in place of a budget, for weights that were trained elsewhere


def choose_budget(budget: Budget | None, device: str) -> Budget:
    """`budget`, checked, or else the default on `device`."""
    if budget and budget not in BUDGETS:
        raise unknown("budget", budget, BUDGETS)
    return budget or ("standard" if device.startswith("cuda") else "quick")
