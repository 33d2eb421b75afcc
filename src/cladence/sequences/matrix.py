"""`distances`, and its result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np
import pandas as pd

from cladence.base.arrays import Bools, Floats
from cladence.base.errors import InputError, listed, note, require_choice, require_count
from cladence.figures import Figure
from cladence.inference.result import Result
from cladence.inference.wording import format_number, format_table, paragraphs, sentences
from cladence.io.alignments.alphabets import NAMES
from cladence.sequences.coverage import REMEDY, blocking, coverage_table, review
from cladence.sequences.exchange import format_distances, format_graphml
from cladence.sequences.genes import Alignments, Gaps, Gene, as_alignments, as_genes, species_of
from cladence.sequences.joining import upgma
from cladence.sequences.methods import GAP_RULES, METHODS, DistanceName, measure_genes
from cladence.sequences.network import SplitNetwork, neighbor_net, proximity_edges

GENES_SHOWN = 12


def distances(
    alignments: Alignments,
    method: DistanceName = "corrected",
    *,
    gaps: Gaps | None = None,
    weights: Sequence[float] | None = None,
    drop: str | Sequence[str] = (),
    min_sites: int = 0,
) -> Distances:
    """The distance between every two species, from one alignment or several.

    Args:
        alignments: Alignments or their paths. They may hold different species and kinds of data.
        method: "corrected" weights sites by their speed on the shared-path tree and corrects for repeated
            changes. "shared-path" is the uncorrected reading of the species chain. "p" and
            "jukes-cantor" are the usual baselines. "printed-product" is the published formula, which
            does not work.
        gaps: "once" counts a run of gaps as one letter, and gaps at a sequence's ends as missing.
            "letter" counts every gap, and "missing" none. The default is "once" for "corrected",
            "missing" for the baselines, and otherwise "letter".
        weights: How much one site of each alignment counts; by default all count alike.
        drop: Species to leave out.
        min_sites: Leave out each species that has a letter at fewer sites than this.

    Returns: The `matrix`, with its networks and figures, and each species' `coverage`.
    Unsuitable: For saturated sequences, whose distances are only lower limits.
    Example:
        >>> cladence.distances(cladence.simulate_alignment(8, 2000, seed=1).alignment).matrix.shape
        (8, 8)
    """
    require_choice("The distance", method, METHODS)
    gaps = METHODS[method].gaps if gaps is None else gaps
    require_choice("gaps", gaps, get_args(Gaps))
    if weights is not None and METHODS[method].measure is None:
        raise InputError("The printed product has no place for weights.")
    require_count("min_sites", min_sites, 0)
    alignments = as_alignments(alignments)
    names = species_of(alignments)
    genes = as_genes(alignments, names, gaps, weights)
    coverage = coverage_table(names, genes, drop, min_sites)
    cautions = review(coverage, len(genes))
    if not coverage["used"].all():
        names = tuple(coverage.index[coverage["used"]])
        genes = as_genes(alignments, names, gaps, weights)
    combined = measure_genes(genes, len(names), method)
    apart, n_apart = _pair_names(combined.pairs.evidence == 0, names)
    if n_apart:
        raise InputError(
            f"There is no distance between species with no site in common, as in {apart}. "
            f"It is enough to leave out {blocking(combined.pairs.evidence == 0, coverage)}, {REMEDY}. "
            "Or add a gene that both of a pair have."
        )
    saturated, n_saturated = _pair_names(combined.pairs.saturated, names)
    cautions += [METHODS[method].fault] if METHODS[method].fault else []
    if n_saturated:
        cautions.append(
            f"Saturated, differing as much as unrelated sequences do: {saturated}. "
            "Their distances are only lower limits, and branches between them are unreliable."
        )
    if combined.unscaled:
        cautions.append(
            f"The rate of {listed(combined.unscaled)} could not be compared with that of other genes, for "
            "lack of shared species that differ. Its species were taken to be as far apart as the rest."
        )
    note(*cautions)
    combined.pairs.distance.flags.writeable = False
    return Distances(
        names=names,
        values=combined.pairs.distance,
        method=method,
        gaps=gaps,
        genes=genes,
        coverage=coverage,
        gene_rates=combined.rates,
        n_saturated=n_saturated,
        cautions=tuple(cautions),
    )


def _pair_names(marked: Bools, names: Sequence[str], most: int = 5) -> tuple[str, int]:
    """The number of marked pairs and the first few as text, and that number."""
    upper = np.triu(marked, 1)
    rows = np.flatnonzero(upper.any(axis=1))[:most]
    shown = [f"{names[i]} and {names[j]}" for i in rows for j in np.flatnonzero(upper[i])[:most]][:most]
    count = int(upper.sum())
    more = "; and others" if count > most else ""
    return f"{count:,} {'pair' if count == 1 else 'pairs'} ({'; '.join(shown)}{more})", count


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Distances(Result):
    """Distances between species.

    Attributes:
        names: The species, in alphabetical order.
        values: The matrix as an array; `matrix` has it with names.
        coverage: For each species, its `sites` with a letter, their `share` of all sites, the number of
            `alignments` that hold it, and whether it was `used`.
        gene_rates: Each gene's rate, relative to that of the average site.
        n_saturated: The number of pairs that are saturated in every gene that they share.
    """

    title = "Distances between species"

    names: tuple[str, ...]
    values: Floats
    method: DistanceName
    gaps: Gaps
    genes: tuple[Gene, ...]
    coverage: pd.DataFrame
    gene_rates: Floats
    n_saturated: int
    cautions: tuple[str, ...]

    @property
    def unit(self) -> str:
        return METHODS[self.method].unit

    @cached_property
    def matrix(self) -> pd.DataFrame:
        return _labelled(self.values, self.names)

    def gene_matrix(self, gene: int | str) -> pd.DataFrame:
        """One gene's own distances, by its position or name; NaN for a pair with no site in common."""
        measure, known = METHODS[self.method].measure, [gene.name for gene in self.genes]
        if measure is None:
            raise InputError("The printed product is not a sum over genes. Pass one alignment alone.")
        if gene not in range(len(known)) and known.count(str(gene)) != 1:
            raise InputError(f"Choose a gene by its position from 0, or by a unique name: {listed(known)}.")
        chosen = self.genes[known.index(gene) if isinstance(gene, str) else gene]
        if not len(chosen.species):
            raise InputError(f"{chosen.name} has only gaps and unknown characters.")
        pairs = measure(chosen)
        values = np.where(pairs.evidence > 0, pairs.distance, np.nan)
        np.fill_diagonal(values, 0)
        return _labelled(values, [self.names[species] for species in chosen.species])

    def gene_table(self) -> pd.DataFrame:
        """What each alignment brought."""
        rows = [(gene.name, gene.kind, len(gene.species), gene.n_sites, gene.weight) for gene in self.genes]
        table = pd.DataFrame(rows, columns=["alignment", "kind", "species", "sites", "weight"])
        return table.assign(relative_rate=self.gene_rates).set_index("alignment")

    def network(self, neighbours: int = 3) -> pd.DataFrame:
        """The proximity network's edges: each species' nearest `neighbours`, and a minimum spanning tree."""
        first, second = proximity_edges(self.values, neighbours).T
        names = np.array(self.names, dtype=object)
        edges = {"source": names[first], "target": names[second], "distance": self.values[first, second]}
        return pd.DataFrame(edges)

    def neighbor_net(self) -> SplitNetwork:
        """The NeighborNet split network. It needs the extra ``cladence[neighbornet]``."""
        return neighbor_net(self.values, self.names)

    def to_graphml(self, neighbours: int = 3) -> str:
        """The proximity network as GraphML, for Cytoscape, Gephi or igraph."""
        return format_graphml(self.names, self.network(neighbours))

    def to_nexus(self) -> str:
        """The matrix as a NEXUS DISTANCES block, for SplitsTree."""
        return format_distances(self.names, self.values)

    @property
    def left_out(self) -> list[str]:
        return self.coverage.index[~self.coverage["used"]].tolist()

    def describe_data(self) -> str:
        kinds = " and ".join(dict.fromkeys(NAMES[gene.kind] for gene in self.genes))
        several = f" in {len(self.genes):,} alignments" if len(self.genes) > 1 else ""
        return f"{sum(gene.n_sites for gene in self.genes):,} {kinds} sites{several}"

    def describe(self) -> str:
        """The data and the method, as a phrase."""
        return f"{METHODS[self.method].name} over {self.describe_data()}"

    def details(self) -> list[str]:
        """The paragraphs of a summary after its first."""
        genes = format_table(self.gene_table(), GENES_SHOWN) if len(self.genes) > 1 else ""
        return [genes, f"{GAP_RULES[self.gaps]} Ambiguous and polymorphic states counted as missing."]

    def summary(self) -> str:
        mean = self.values.sum() / (self.values.size - len(self.names))
        first = (
            f"{len(self.names):,} species, with {self.describe()}: "
            f"mean {format_number(mean)} and greatest {format_number(self.values.max())} {self.unit}."
        )
        return paragraphs(sentences(first, *self.cautions), *self.details())

    def to_frame(self) -> pd.DataFrame:
        return self.matrix

    def facts(self) -> dict[str, Any]:
        return {
            "distance": self.method,
            "gaps": self.gaps,
            "unit": self.unit,
            "n_species": len(self.names),
            "left_out": self.left_out,
            "alignments": self.gene_table(),
            "saturated_pairs": self.n_saturated,
            "cautions": self.cautions,
        }

    def methods(self) -> str:
        method = METHODS[self.method]
        adjusted = "Each pair's distance was adjusted for the rates of the alignments it shares."
        genes = adjusted if len(self.genes) > 1 and method.measure else ""
        opening = f"We computed {self.describe()}."
        left_out = f"We left out {len(self.left_out):,} species." if self.left_out else ""
        return sentences(left_out, opening, method.procedure, genes, GAP_RULES[self.gaps], method.fault)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"distances": self.matrix, "alignments": self.gene_table(), "coverage": self.coverage}

    def plot(self, order: Sequence[str] | None = None) -> Figure:
        """A heat map, with species in the given order or else with similar ones together."""
        from cladence.figures.distances import plot_distances

        return plot_distances(self._ordered(order), self.unit)

    def plot_network(self, order: Sequence[str] | None = None, neighbours: int = 3) -> Figure:
        """The proximity network. Of very many species, some evenly spaced in `order` are drawn."""
        from cladence.figures.distances import thinned
        from cladence.figures.networks import MOST_DRAWN, plot_proximity

        shown, caption = thinned(self._ordered(order), MOST_DRAWN)
        return plot_proximity(shown, proximity_edges(shown.to_numpy(), neighbours), neighbours, caption)

    def figures(self) -> dict[str, Figure]:
        return {"distances": self.plot(), "network": self.plot_network()}

    def _ordered(self, order: Sequence[str] | None) -> pd.DataFrame:
        names = list(upgma(self.values, self.names).tip_names if order is None else order)
        return self.matrix.loc[names, names]


def _labelled(values: Floats, names: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(values, index=pd.Index(names, name="species"), columns=list(names), copy=False)
