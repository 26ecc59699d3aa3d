"""The shipped weights' network in torch: for training, fine-tuning, export and GPUs."""

from ._any_sensor import AnySensorView
from .fastpore import FastPore


class AnySensor(AnySensorView, FastPore):
    """`fastpore` for images from any sensor."""

    name = "fastpore-shipped"  # the method that a fine-tuned copy is loaded by
