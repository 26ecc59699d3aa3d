"""`porebench run` at full size: on every core, repeated, and the reports on what it has stored."""

import os
from pathlib import Path

from commands import ERROR_REPORTS
from timing import L3SF, cold, command, report

HEADLINE = "run --protocol VIII --method all"


def repeat_against_table(words, what):
    cold(words)  # files that are only seconds old are not remembered, so the first repeat may still read some
    again, table = cold(words, repeats=3), cold("table", repeats=3)
    report("runs", what, again.seconds, table.seconds, "table", again.megabytes)


def repeats():
    """All five folds of L3-SF. `headline` has the repeat of networks, which would take minutes to train here."""
    if not L3SF:
        return print("repeats: set POREBENCH_L3SF for the rows on real images")
    Path("l3sf").symlink_to(L3SF)
    cold("data add l3sf l3sf")
    words = "run --protocol L3SF --method chance,dog"
    cold(words)
    repeat_against_table(words, "a repeat of L3SF with everything stored")
    for words in (*ERROR_REPORTS, "compare dog chance"):
        command(f"{words} --fold 5", "148 images of L3-SF")


def headline():
    """Each starts as a new user does, with no stand-ins and no runs."""
    usages = []
    for options in ("--jobs 1 --results one-by-one", ""):
        os.environ["POREBENCH_HOME"] = str(Path(f"home-{len(usages)}").absolute())
        usages.append(cold(f"{HEADLINE} {options}"))
    one_by_one, default = usages
    report("runs", HEADLINE, default.seconds, one_by_one.seconds, "--jobs 1", default.megabytes)
    repeat_against_table(HEADLINE, f"{HEADLINE} (already stored)")


SECTIONS = (repeats, headline)
