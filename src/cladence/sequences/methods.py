"""The distances on offer, and what is said about each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cladence.sequences.combine import Combined, combine
from cladence.sequences.corrected import corrected
from cladence.sequences.genes import Gaps, Gene
from cladence.sequences.pairs import Pairs, jukes_cantor, p_distance
from cladence.sequences.product import printed_product
from cladence.sequences.shared_path import shared_path

DistanceName = Literal["corrected", "shared-path", "printed-product", "p", "jukes-cantor"]


@dataclass(frozen=True)
class Method:
    """A distance. `measure` is None for one that cannot be taken gene by gene."""

    name: str
    unit: str
    gaps: Gaps
    measure: Callable[[Gene], Pairs] | None
    procedure: str = ""
    fault: str = ""


CORRECTION = (
    "The rates of sites were estimated by parsimony on a first tree of shared-path distances. Given more "
    "than eight species, fast sites were weighted down. Each pair's share of differences was corrected for "
    "repeated changes."
)
RANK_ONE = (
    "The printed product has rank one, so it says nothing about pairs and its tree is no better than chance."
)
METHODS: dict[DistanceName, Method] = {
    "corrected": Method("corrected shared-path distances", "changes per site", "once", corrected, CORRECTION),
    "shared-path": Method("shared-path distances", "unshared weight per site", "letter", shared_path),
    "printed-product": Method("printed-product distances", "arbitrary units", "letter", None, fault=RANK_ONE),
    "p": Method("p-distances", "differences per site", "missing", p_distance),
    "jukes-cantor": Method("Jukes-Cantor distances", "changes per site", "missing", jukes_cantor),
}

GAP_RULES: dict[Gaps, str] = {
    "once": "Each run of gaps inside a sequence counted as one letter, and gaps at its ends as missing.",
    "letter": "Each gap counted as a letter.",
    "missing": "Gaps counted as missing.",
}


def measure_genes(genes: Sequence[Gene], n_species: int, method: DistanceName) -> Combined:
    measure = METHODS[method].measure
    if measure is None:
        return Combined(printed_product(genes, n_species), np.full(len(genes), np.nan))
    return combine(genes, n_species, measure)
