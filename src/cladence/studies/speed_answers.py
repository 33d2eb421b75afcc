"""The two questions about speed, as `study_rates` answers them."""

from dataclasses import replace

import numpy as np

from cladence.inference.answers import Answer
from cladence.inference.findings import BranchScale, Finding
from cladence.inference.wording import format_number, format_p, sentences
from cladence.speed.evolving import FEW_SPECIES, EvolvingRates

VARIES, INHERITED = "Does the speed of change vary?", "Is speed inherited?"
MEANING = "Speed is how much a trait changes in either direction: its variance per unit of branch length."


def speed_answers(speed: EvolvingRates) -> list[Answer]:
    return [_variation(speed), _inheritance(speed)]


def as_asked(finding: Finding) -> Finding:
    """A test of speed under its question here, so that a pooled study asks the same."""
    words = {"variation_pvalue": (VARIES, MEANING), "inheritance_pvalue": (INHERITED, "")}.get(finding.name)
    return replace(finding, label=words[0], meaning=words[1]) if words else finding


def varies(speed: EvolvingRates) -> bool:
    return speed.variation_test.pvalue < 1 - speed.level


def speed_scale(speed: EvolvingRates) -> BranchScale:
    doubt = "" if varies(speed) else "; the differences are not significant"
    return BranchScale(f"Speed of {speed.trait} (variance per unit of branch length{doubt})", "log")


def _factor(ratio: float) -> str:
    return format_number(float(f"{ratio:.2g}"))


def _few(speed: EvolvingRates) -> str:
    count = speed.tree.n_tips
    return f"With {count} species, only strong effects would show." if count < FEW_SPECIES else ""


def _variation(speed: EvolvingRates) -> Answer:
    opening = "The" if varies(speed) else "There is no evidence that the"
    slow, fast = speed.rates.quantile([0.05, 0.95])
    reach = np.sqrt((speed.intervals["upper"] / speed.intervals["lower"]).median())
    return Answer(
        VARIES,
        f"{opening} speed at which {speed.trait} evolves varies across the tree "
        f"({format_p(speed.variation_test.pvalue)}).",
        f"The middle 90% of branches have estimated speeds from {slow:.3g} to {fast:.3g}, a factor of "
        f"{_factor(fast / slow)}.",
        sentences(
            f"A typical branch's speed is known only to within a factor of {_factor(reach)} either way.",
            ""
            if varies(speed)
            else "One small fast or slow clade can escape this test: see cladence shifts.",
            _few(speed),
        ),
        MEANING,
    )


def _inheritance(speed: EvolvingRates) -> Answer:
    pvalue = speed.inheritance_test.pvalue
    claim = f"fast lineages beget fast lineages ({format_p(pvalue)})."
    drift = np.exp(np.sqrt(speed.drift * speed.tree.height))
    size = f"From the root to a tip, inherited speed typically drifts by a factor of {_factor(drift)}."
    if pvalue < 1 - speed.level:
        return Answer(INHERITED, f"Speed is inherited: {claim}", size, "That factor is rough.")
    limits = "Where speed does not clearly vary, its inheritance cannot show."
    if varies(speed):
        limits = "A few jumps, outlying values or a trend from root to tips could explain the variation."
    size += " That estimate is above 1 even if nothing is inherited."
    return Answer(INHERITED, f"There is no evidence that {claim}", size, limits)
