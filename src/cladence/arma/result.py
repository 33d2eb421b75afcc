"""What the results of the rate models share."""

from dataclasses import dataclass

from cladence.inference.findings import BranchScale
from cladence.inference.result import Result

PAPER = (
    "Jhwueng, D.-C. (2025). Modeling the phylogenetic rates of continuous trait evolution: an "
    "autoregressive-moving-average model approach. Mathematics 13(1): 111, doi:10.3390/math13010111."
)
TWO_STEP_FAULT = (
    "The published two-step procedure treats ridge estimates as data, but these are correlated whatever "
    "the truth, so it finds autocorrelation where there is none."
)
FITTING = {
    "exact": "by restricted maximum likelihood of the tip values, with the variance of a branch's shock "
    "proportional to an estimated power of its length, and with estimated noise at the tips",
    "two-step": "by the published two-step procedure, to rates from a phylogenetic ridge regression with a "
    "leave-one-out penalty",
}


def rate_scale(trait: str) -> BranchScale:
    return BranchScale(f"Change in {trait} per unit of branch length", "diverging")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ArmaResult(Result):
    works_cited = (PAPER,)
    trait: str
    method: str

    def subject(self) -> str:
        return self.trait

    def caveats(self) -> list[str]:
        return [] if self.method == "exact" else [TWO_STEP_FAULT]
