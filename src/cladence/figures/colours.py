"""Colour-blind-safe colours, and the scales that assign them. Nothing here needs Matplotlib."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError, require_choice

Scale = Literal["auto", "diverging", "sequential", "log"]

# The Okabe-Ito colours, those that show best on white first.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
INK, MUTED, MISSING = "#222222", "#666666", "#D9D9D9"

# No ramp comes near white, where a thin branch would vanish.
SEQUENTIAL = ("#440154", "#463480", "#355F8D", "#25848E", "#22A884", "#5EC962", "#BDDF26")
DIVERGING = ("#08306B", "#2B83CB", "#A9A9A9", "#E8731A", "#8C1D04")

SHADES = 255
TRIMMED_SHARE, REACH = 0.02, 0.25
MOST_LEVELS = 50
LOG_RATIO = 30
# Rates a few per cent apart must not look like opposites.
LEAST_LOG_SPAN = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Colouring:
    """A colour for each value.

    Attributes:
        codes: Each value's position in `colours`; -1 for a missing value.
        colours: The shades of a ramp from low to high, or one colour for each group.
        groups: The groups' names; empty for numbers.
        limits: The numbers at the ends of the ramp; None for groups.
        clipped: Whether any value lies below, and above, the limits.
    """

    codes: Ints
    colours: tuple[str, ...]
    groups: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None
    log: bool = False
    clipped: tuple[bool, bool] = (False, False)


def colouring(values: pd.Series, scale: Scale = "auto", least_span: float = 0.0) -> Colouring:
    """Colour numbers along a ramp, which spans at least `least_span` on its scale, and all else by group."""
    require_choice("scale", scale, get_args(Scale))
    values = values.infer_objects()
    if values.isna().all():
        return Colouring(codes=np.full(len(values), -1), colours=())
    if pd.api.types.is_numeric_dtype(values.dtype) and not pd.api.types.is_bool_dtype(values.dtype):
        return _along_ramp(values.to_numpy(dtype=float, na_value=np.nan), scale, least_span)
    return _by_group(values)


def robust_limits(values: Floats) -> tuple[float, float]:
    """The range of finite values, without those far beyond the most extreme 2% (at least one) at each end."""
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return 0.0, 0.0
    trimmed = max(1, int(TRIMMED_SHARE * len(ordered))) if len(ordered) > 3 else 0
    low, high = ordered[trimmed], ordered[-1 - trimmed]
    levels, counts = np.unique(ordered, return_counts=True)
    if len(levels) <= MOST_LEVELS:
        # A rate that a whole clade shares is a finding, not an outlier.
        low, high = levels[counts > 2].min(initial=low), levels[counts > 2].max(initial=high)
    if not _alike(low, high):
        reach = REACH * (high - low)
        ordered = ordered[(ordered >= low - reach) & (ordered <= high + reach)]
    return float(ordered[0]), float(ordered[-1])


def _alike(low: float, high: float) -> bool:
    """Rounding error is not variation, and must not be spread over the whole ramp."""
    return high - low <= 1e-9 * max(abs(low), abs(high))


def _suitable_scale(values: Floats) -> Scale:
    low, high = robust_limits(values)
    if low < 0 < high:
        return "diverging"
    return "log" if low > 0 and high > LOG_RATIO * low and not (values < 0).any() else "sequential"


def _along_ramp(values: Floats, scale: Scale, least_span: float) -> Colouring:
    if scale == "auto":
        scale = _suitable_scale(values)
        least_span = 0.0 if scale == "log" else least_span
    log = scale == "log"
    if log:
        if (values < 0).any():
            raise InputError(
                f"A log colour scale cannot show negative values, such as {np.nanmin(values):g}."
            )
        with np.errstate(divide="ignore"):
            values = np.log(values)
    low, high = robust_limits(values)
    if scale == "diverging":
        high = max(abs(low), abs(high))
        low = -high
    least_span = max(least_span, np.log(LEAST_LOG_SPAN) if log else 0.0)
    margin = max(0.0, least_span - (high - low)) / 2
    if not log and _alike(low, high):
        margin = max(margin, abs(high) / 2 or 0.5)
    low, high = low - margin, high + margin
    shades = np.clip(np.floor((values - low) / (high - low) * SHADES), 0, SHADES - 1)
    return Colouring(
        codes=np.nan_to_num(shades, nan=-1).astype(np.int64),
        colours=_ramp(DIVERGING if scale == "diverging" else SEQUENTIAL),
        limits=(float(np.exp(low)), float(np.exp(high))) if log else (low, high),
        log=log,
        clipped=(bool((values < low).any()), bool((values > high).any())),
    )


def _ramp(anchors: tuple[str, ...]) -> tuple[str, ...]:
    channels = np.array([list(bytes.fromhex(anchor[1:])) for anchor in anchors]).T
    places = np.linspace(0, len(anchors) - 1, SHADES)
    mixed = np.transpose([np.interp(places, np.arange(len(anchors)), channel) for channel in channels])
    return tuple("#" + shade.tobytes().hex() for shade in mixed.round().astype(np.uint8))


def _by_group(values: pd.Series) -> Colouring:
    """Colours are never reused: when they run out, the rarest groups share the last."""
    codes, groups = pd.factorize(values, sort=True)
    names = [str(group) for group in groups]
    if len(names) > len(PALETTE):
        common = np.sort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[: len(PALETTE) - 1])
        renumbered = np.full(len(names), len(common))
        renumbered[common] = np.arange(len(common))
        codes = np.where(codes < 0, -1, renumbered[codes])
        names = [*(names[group] for group in common), f"{len(names) - len(common):,} other groups"]
    return Colouring(codes=codes.astype(np.int64), colours=PALETTE[: len(names)], groups=tuple(names))
