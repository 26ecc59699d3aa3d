"""One trainer and one inference path for every network. Nothing else in the harness imports torch."""
