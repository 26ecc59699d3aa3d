"""Image analysis without torch: the finger, its ridges, peak picking, tiles and pore measurement."""

from . import peaks as peaks  # `porebench.peaks` is looked up here
