"""The kinds of image that the generator makes. Each image draws its own values from its look's ranges."""

from dataclasses import dataclass, replace

from .chance import Range


@dataclass(frozen=True)
class Look:
    """Lengths are in ridge periods unless they say px, and grey levels in [0, 1].

    The part of a range below 0 stands for none. The defaults are a live scan on any optical sensor.
    """

    period: Range = (13, 32)  # px
    # Ridges
    valley: Range = (0.14, 0.56)  # its share of the period
    pressure: Range = (0.01, 0.09)  # how far that share drifts over the finger
    roughness: Range = (0.01, 0.05)  # of a ridge's edge
    softness: Range = (0.02, 0.13)  # the width of that edge
    crown: Range = (-0.3, 0.35)  # the share of the ink that a ridge loses towards its edges
    furrow: Range = (-0.4, 0.25)  # the share that it loses along its middle, between the pores
    incipient: Range = (-3.5, 1)  # thin broken ridges in the valleys
    # Pores
    pore_radius: Range = (0.07, 0.165)
    pore_variety: Range = (0.12, 0.36)  # the spread of the radius's logarithm
    pore_flatness: Range = (1, 3.2)  # 1 is a Gaussian; more gives a flat top and a steep wall
    pore_depth: Range = (0.7, 1.3)  # the share of the ink that a typical pore removes
    pore_spacing: Range = (0.38, 1.2)
    open_pores: Range = (-0.1, 0.5)  # the share that lie against a valley
    poreless: Range = (-0.5, 0.45)  # about the share of the skin where no pore shows
    # Skin
    grain: Range = (0.04, 0.22)  # as a share of the ink
    grain_size: Range = (0.09, 0.28)
    specks: Range = (-0.05, 0.55)  # the share of the ink that spots remove which are too slight for pores
    mottle: Range = (0.03, 0.22)  # slow changes in the ink
    wet: Range = (-1, 1)  # dark patches, where valleys narrow and pores fill
    dry: Range = (-1.3, 1)  # ridges that break up and fade
    scars: Range = (-1.5, 3)  # in a square of 15 periods
    dirt: Range = (-0.8, 0.7)
    # The device
    ridge_grey: Range = (-0.05, 0.55)
    contrast: Range = (0.45, 1.2)  # from ridge to valley; what passes white is clipped
    paper: Range = (-0.06, 0.02)  # the grain of what the finger lies on
    relief: Range = (0, 0)  # light from one side
    sharpening: Range = (-1.5, 1.2)
    blur: Range = (0.2, 0.9)  # px
    gamma: Range = (0.65, 1.5)
    light: Range = (-0.4, 0.4)
    noise: Range = (-0.01, 0.035)
    jpeg: float = 0.3  # the share of images that are compressed
    # The scene
    tilt: Range = (-3.2, 3.2)  # radians
    partial: float = 0.3  # the share of images that the finger does not fill
    clutter: float = 0.5  # the share of those with print, dirt or another texture around it

    def at(self, period: float) -> Look:
        """This look with ridges `period` pixels apart."""
        return replace(self, period=(period, period))


LIVE = Look()
# A camera behind a prism, as PolyU's, and the renderings of L3-SF: grey valleys, and round soft pores.
SOFT = Look(
    period=(16, 34),
    valley=(0.3, 0.58),
    roughness=(0.005, 0.035),
    softness=(0.08, 0.3),
    pore_radius=(0.06, 0.135),
    pore_variety=(0.08, 0.3),
    pore_flatness=(1, 1.7),
    pore_depth=(0.55, 1.1),
    grain=(0.01, 0.11),
    specks=(-0.15, 0.25),
    mottle=(0.02, 0.18),
    dry=(-2, 0.7),
    ridge_grey=(0.1, 0.45),
    contrast=(0.2, 0.55),
    paper=(-0.01, 0.02),
    sharpening=(0, 0),
    blur=(0.5, 1.5),
    noise=(0, 0.02),
)
# Ink or powder on paper, whose grain hides most pores.
INK = Look(
    valley=(0.25, 0.6),
    pressure=(0.04, 0.13),
    roughness=(0.02, 0.07),
    softness=(0.08, 0.25),
    pore_radius=(0.085, 0.16),
    pore_depth=(0.7, 1.2),
    poreless=(0, 1.2),
    grain=(0.1, 0.32),
    grain_size=(0.14, 0.36),
    mottle=(0.1, 0.3),
    wet=(-0.5, 1.3),
    dry=(-0.6, 1),
    dirt=(-0.2, 1),
    ridge_grey=(0.03, 0.4),
    contrast=(0.3, 0.7),
    paper=(0.008, 0.06),
    sharpening=(-2, 1),
    blur=(0.5, 1.3),
    noise=(0, 0.02),
    partial=0.55,
    clutter=0.8,
)
# A photograph of the finger itself, or of a latent mark: faint, and lit from one side.
PHOTO = Look(
    softness=(0.15, 0.45),
    valley=(0.25, 0.55),
    pore_flatness=(1, 2),
    poreless=(-0.3, 0.9),
    grain=(0.04, 0.2),
    dry=(-2, 0.6),
    ridge_grey=(0.2, 0.6),
    contrast=(0.1, 0.35),
    paper=(0, 0.02),
    relief=(-0.2, 0.6),
    blur=(0.5, 1.4),
    light=(0, 0.6),
    noise=(0.002, 0.014),
    partial=0.45,
    clutter=0.9,
)
# Drawn or enhanced ridges, with hardly a flaw.
CLEAN = Look(
    valley=(0.12, 0.56),
    pressure=(-0.03, 0.03),
    roughness=(-0.02, 0.015),
    softness=(0.02, 0.4),
    pore_variety=(0, 0.25),
    poreless=(-2, 1.5),
    grain=(-0.05, 0.05),
    specks=(0, 0),
    mottle=(-0.05, 0.05),
    wet=(0, 0),
    dry=(0, 0),
    dirt=(0, 0),
    incipient=(0, 0),
    contrast=(0.3, 1.1),
    noise=(-0.03, 0.05),
)
LOOKS = (LIVE, SOFT, LIVE, INK, LIVE, PHOTO, LIVE, SOFT, LIVE, INK, LIVE, CLEAN)  # each as often as it is wanted

_UPRIGHT = {"tilt": (-0.35, 0.35), "partial": 0.0, "jpeg": 0.0, "gamma": (1.0, 1.0)}
# The two stand-ins' sensors, by their resolution. Fingers still differ widely on each.
SCANNERS = {
    1200: replace(
        SOFT,
        **_UPRIGHT,  # type: ignore[arg-type]
        period=(18, 23),
        valley=(0.26, 0.5),
        softness=(0.1, 0.2),
        pore_radius=(0.07, 0.13),
        pore_variety=(0.25, 0.35),
        pore_depth=(0.5, 0.95),
        pore_spacing=(0.6, 1),
        open_pores=(0.1, 0.5),
        poreless=(-0.3, 0.2),
        grain=(0.08, 0.17),
        ridge_grey=(0.2, 0.32),
        contrast=(0.36, 0.5),
        blur=(0.8, 0.8),
        noise=(0.018, 0.018),
    ),
    1000: replace(
        LIVE,
        **_UPRIGHT,  # type: ignore[arg-type]
        period=(15, 20),
        valley=(0.18, 0.45),
        roughness=(0.02, 0.04),
        softness=(0.06, 0.12),
        pore_radius=(0.07, 0.13),
        pore_variety=(0.25, 0.35),
        pore_flatness=(1.3, 2.5),
        pore_depth=(0.6, 1),
        pore_spacing=(0.6, 1),
        poreless=(-0.3, 0.2),
        grain=(0.09, 0.17),
        grain_size=(0.11, 0.17),
        mottle=(0.08, 0.16),
        ridge_grey=(0.15, 0.5),
        contrast=(0.85, 0.95),
        paper=(0, 0),
        sharpening=(0.5, 0.5),
        blur=(0.55, 0.55),
        light=(0, 0),
        noise=(0.008, 0.008),
    ),
}
