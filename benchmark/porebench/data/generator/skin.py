"""What skin leaves where it touches: ridges, their flaws, and the pores in them."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.pores import Array, inside
from ...imaging.ridges import blur, lookup
from .chance import Chance, ramp
from .looks import Look
from .pattern import Pattern


@dataclass(frozen=True, eq=False)
class Impression:
    ink: Array  # 0 in a valley and about 1 on a ridge
    pores: Array  # (n, 2): those that show
    diameters: Array  # px, at half the pore's depth
    is_open: Array  # whether no wall of ridge parts the pore from a valley


def press(chance: Chance, look: Look, pattern: Pattern, finger: Array) -> Impression:
    """The impression of `pattern` where `finger`, which is in [0, 1], touches."""
    period, offset = pattern.period, pattern.offset
    wet = chance.amount(look.wet) * ramp(chance.field(chance.ratio(1, 5) * period) - 1.3, 0.9)
    dry = chance.amount(look.dry) * ramp(chance.field(chance.ratio(3, 9) * period) + chance.between(-1, 1), 2)

    half_width = (1 - chance.amount(look.valley)) / 2 + chance.amount(look.pressure) / 2 * chance.field(5 * period)
    half_width = np.minimum(half_width + 0.1 * wet - 0.1 * dry - 0.15 * (1 - finger), 0.45 + 0.08 * wet)
    bumps = 0.8 * chance.field(period / 2) + 0.6 * chance.field(period / 4.5)
    edge = half_width + (chance.amount(look.roughness) + 0.05 * dry) * bumps
    contact = ramp(edge - offset, max(chance.amount(look.softness), 1 / period))
    whole = _unscarred(chance, chance.amount(look.scars), period, bumps) * finger
    if dry.any():
        whole *= ramp(chance.field(chance.ratio(0.4, 1.2) * period) + 3 - 3.3 * dry, 1.2)
    contact *= whole

    strength = 1 + chance.amount(look.mottle) * chance.clouds(0.7 * period, 0.1) + 0.45 * wet - 0.3 * dry
    strength *= 1 - chance.amount(look.crown) * np.square(offset / half_width.clip(0.1)).clip(0, 1)
    strength *= 1 - chance.amount(look.furrow) * np.exp(-np.square(offset / 0.08))
    strength = strength.clip(0.1)

    sites = _sites(chance, look, pattern)
    shows = chance.field(3 * period) > 5 * chance.amount(look.poreless) - 3
    shows &= (contact > 0.6) & (wet < 0.7) & (strength > 0.35) & (half_width > 0.12)
    sites = sites[lookup(shows, sites, chance.shape)]
    openings = _Openings(chance, look, pattern, sites, lookup(half_width, sites, chance.shape))

    grain_size = chance.amount(look.grain_size) * period
    grain = 0.9 * chance.field(grain_size) + 0.45 * chance.field(2.2 * grain_size)
    ink = contact * strength * (1 + chance.amount(look.grain) * grain).clip(0) * openings.ink_left()
    if specks := chance.amount(look.specks):  # most lie where pores do
        spots = chance.field(chance.between(0.13, 0.27) * period) - 0.7 - 2.5 * offset
        ink *= 1 - specks * (1.1 * spots).clip(0, 1.3)
    if incipient := chance.amount(look.incipient):
        thread = ramp(offset - 0.455 + 0.015 * bumps, 0.04) * ramp(chance.field(1.5 * period) + incipient - 1.3, 0.5)
        ink = np.maximum(ink, 0.7 * thread * whole * (half_width < 0.36))
    if dirt := chance.amount(look.dirt):
        ink += dirt * np.clip(chance.field(chance.ratio(0.12, 0.4) * period) - 2, 0, 1) * (1 - contact)
    kept = inside(openings.centres, chance.shape)
    return Impression(ink, openings.centres[kept], openings.diameters[kept], openings.is_open(contact)[kept])


def _unscarred(chance: Chance, scars: float, period: float, bumps: Array) -> Array:
    """0 in scars and creases, 1 on whole skin."""
    cuts = np.zeros(chance.shape, np.uint8)
    for _ in range(chance.random.poisson(scars * cuts.size / (15 * period) ** 2)):
        path = chance.wandering(period, int(chance.ratio(2, 25)), 0.12)
        cv2.polylines(cuts, [path], False, (1,), max(1, round(period * chance.ratio(0.08, 0.7))))
    if not cuts.any():
        return np.ones(chance.shape, np.float32)
    return ramp(0.4 - blur(cuts.astype(np.float32), period / 12) * (1 + 0.3 * bumps), 0.35)


def _sites(chance: Chance, look: Look, pattern: Pattern) -> Array:
    """(x, y) of points along the middle of the ridges, unevenly spaced."""
    random = chance.random
    crest = np.argwhere(pattern.offset < max(0.04, 0.6 / pattern.period))
    tried = crest[random.permutation(len(crest))[: int(14 * pattern.offset.size / pattern.period**2)]]
    # Points dropped at random until no more fit end up about 1.4 of their clearance apart.
    clearances = chance.amount(look.pore_spacing) / 1.4 * random.uniform(0.65, 1.35, len(tried))
    radii = np.round(np.maximum(clearances, 0.28) * pattern.period).astype(int)
    taken = np.zeros(chance.shape, np.uint8)
    sites = []
    for (y, x), radius in zip(tried.tolist(), radii.tolist(), strict=True):
        if not taken[y, x]:
            sites.append((x, y))
            cv2.circle(taken, (x, y), radius, (1,), -1)
    return np.array(sites, float).reshape(-1, 2)


class _Openings:
    """Pores as wobbly ellipses. Those that are set against a valley also have a channel that leads into it."""

    def __init__(self, chance: Chance, look: Look, pattern: Pattern, sites: Array, half_widths: Array) -> None:
        random, period, count = chance.random, pattern.period, len(sites)
        self.shape = chance.shape
        angle = lookup(pattern.orientation, sites, self.shape) + np.pi * random.integers(2, size=count)
        across = np.column_stack([-np.sin(angle), np.cos(angle)])
        size = random.normal(0, 1, count).clip(-1.5, 2.2)
        radii = chance.amount(look.pore_radius) * np.exp(chance.amount(look.pore_variety) * size)
        radii = np.maximum(np.minimum(radii, 0.8 * half_widths) * period, 0.8)
        self.diameters = 2 * radii

        at_edge = random.random(count) < chance.amount(look.open_pores)
        room = (half_widths * period - radii).clip(0)
        shift = room * np.where(at_edge, random.uniform(0.3, 1, count), random.normal(0, 0.22, count).clip(-0.6, 0.6))
        self.centres = sites + random.uniform(-0.5, 0.5, (count, 2)) + across * shift[:, None]
        # Small pores tend to be faint.
        self.depths = (chance.amount(look.pore_depth) + 0.1 * size + random.normal(0, 0.15, count)).clip(0.5, 1)

        self.reach = int(np.ceil(0.55 * period))
        self.corners = np.round(self.centres).astype(int).clip(0, np.array(self.shape[::-1]) - 1)
        dy, dx = np.mgrid[-self.reach : self.reach + 1, -self.reach : self.reach + 1].astype(np.float32)

        def each(values: Array) -> Array:
            return values.astype(np.float32)[:, None, None]

        dx, dy = dx - each((self.centres - self.corners)[:, 0]), dy - each((self.centres - self.corners)[:, 1])
        outwards = (dx * each(across[:, 0]) + dy * each(across[:, 1])) / each(radii)
        along = (dx * each(across[:, 1]) - dy * each(across[:, 0])) / each(radii)
        elongation = each(np.exp(random.normal(chance.between(-0.05, 0.2), 0.14, count)))
        bearing = np.arctan2(outwards, along)
        wobble = 1 + sum(
            each(random.normal(0, 0.09, count)) * np.cos(lobes * bearing + each(random.uniform(0, 7, count)))
            for lobes in (2, 3)
        )
        squared = (np.square(along / elongation) + np.square(outwards * elongation)) * wobble
        channel = np.square(along / each(random.uniform(0.55, 1, count))) + np.square(np.minimum(outwards, 0))
        channel += ramp(outwards * each(radii) - each(half_widths * period - shift) - 2, 2) * 9  # it ends in the valley
        squared = np.where(at_edge[:, None, None], np.minimum(squared, channel), squared)
        self.profiles = np.exp2(-np.minimum(squared.clip(0) ** chance.amount(look.pore_flatness), 30))

    def ink_left(self) -> Array:
        """The share of each pixel's ink that the pores leave."""
        return self._laid(self.depths)

    def _laid(self, depths: Array) -> Array:
        reach, side = self.reach, 2 * self.reach + 1
        left = np.ones((self.shape[0] + 2 * reach, self.shape[1] + 2 * reach), np.float32)
        for (x, y), profile, depth in zip(self.corners.tolist(), self.profiles, depths.tolist(), strict=True):
            left[y : y + side, x : x + side] *= 1 - depth * profile
        return left[reach:-reach, reach:-reach]

    def is_open(self, contact: Array) -> Array:
        """Whether each pore's hollow, at half the ridge's height, joins a valley."""
        hollow = contact * self._laid(np.ones(len(self.centres))) < 0.5
        count, regions = cv2.connectedComponents(hollow.astype(np.uint8), connectivity=4)
        in_a_valley = np.bincount(regions[contact < 0.5].astype(int), minlength=count) > 0
        return np.asarray(in_a_valley[lookup(regions, self.centres, self.shape)])
