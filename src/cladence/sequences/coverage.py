"""How much data each species has, and which species have too little."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cladence.base.arrays import Bools, Ints
from cladence.base.errors import InputError, listed, note
from cladence.data.names import NameFinder
from cladence.sequences.genes import Gene

# A species is named if it has less than this share of the sites of the median species.
SPARSE = 0.25
REMEDY = "with the option drop (by name) or the option min_sites (by size)"


def coverage_table(
    names: Sequence[str], genes: Sequence[Gene], drop: str | Sequence[str], min_sites: int
) -> pd.DataFrame:
    """Each species' sites with a letter, their share of all sites, its alignments, and whether it is used."""
    sites, held = np.zeros((2, len(names)), dtype=np.int64)
    for gene in genes:
        sites[gene.species] += np.array(
            [np.count_nonzero(row < gene.n_letters - 1) for row in gene.codes], int
        )
        held[gene.species] += 1
    used = sites >= min_sites
    used[_located(drop, names)] = False
    columns = {"sites": sites, "share": sites / sum(gene.n_sites for gene in genes), "alignments": held}
    return pd.DataFrame(columns | {"used": used}, index=pd.Index(names, name="species"))


def _located(drop: str | Sequence[str], names: Sequence[str]) -> Ints:
    wanted = [drop] if isinstance(drop, str) else list(drop)
    found = NameFinder(names).locate(wanted) if wanted else np.zeros(0, dtype=np.int64)
    if unknown := [name for name, at in zip(wanted, found, strict=True) if at < 0]:
        raise InputError(f"There is no {listed(unknown)} to drop: the species are {listed(names)}.")
    return found


def review(coverage: pd.DataFrame, n_genes: int) -> list[str]:
    """Refuse what cannot make a tree, and return cautions on the species that are left out or sparse."""
    used, left_out = coverage[coverage["used"]], coverage[~coverage["used"]]
    if len(used) < 3:
        after = f" after leaving out {len(left_out):,}" if len(left_out) else ""
        raise InputError(
            f"Too few species: there are {len(used)} ({listed(used.index)}){after}, and a tree needs 3."
        )
    if empty := used.index[used["alignments"] == 0].tolist():
        raise InputError(
            f"These species have only gaps and unknown characters: {listed(empty)}. Leave them out {REMEDY}."
        )
    if partial := used.index[used["alignments"] < n_genes].tolist():
        note(f"{len(partial):,} species are absent from some of the alignments: {listed(partial)}.")
    cautions = [f"Left out as asked: {_with_sites(left_out)}."] if len(left_out) else []
    usual = used["sites"].median()
    if len(sparse := used[used["sites"] < SPARSE * usual]):
        cautions.append(
            f"Little data for {_with_sites(sparse)}, where the median species has {usual:,.0f} sites. Such a "
            f"species has a doubtful place and branch length, and can be left out {REMEDY}."
        )
    return cautions


def blocking(apart: Bools, coverage: pd.DataFrame) -> str:
    """A few species, with their sites, without which no pair would be `apart`; the emptier of a pair goes."""
    used = coverage[coverage["used"]]
    count, chosen = apart.sum(axis=1) - apart.diagonal(), []
    fullness = used["sites"].to_numpy() / (used["sites"].max() + 1)
    while count.max() > 0:
        chosen.append(worst := int(np.argmax(count - fullness)))
        count -= apart[worst]
        count[worst] = 0
    return _with_sites(used.iloc[chosen])


def _with_sites(rows: pd.DataFrame) -> str:
    sites = rows["sites"].sort_values(kind="stable")
    return listed(
        [f"{name} ({count:,} {'site' if count == 1 else 'sites'})" for name, count in sites.items()]
    )
