"""Types for a detector's parameters. `--set` checks a value against its type's limits."""

from typing import Annotated

from pydantic import AfterValidator, Field


def _odd(number: int) -> int:
    if number % 2 == 0:
        raise ValueError("it must be odd")
    return number


Odd = Annotated[int, Field(ge=1, le=99), AfterValidator(_odd)]  # a window's side in pixels
Share = Annotated[float, Field(ge=0, lt=1)]
Size = Annotated[float, Field(ge=0.01, le=1)]  # a length in ridge periods
Width = Annotated[float, Field(gt=0, le=4)]  # a factor on a network's channels
