"""``cladence prepare``."""

from pathlib import Path

from cladence.base.errors import InputError, note
from cladence.cli.options import PRINT_ONLY, Flag, Output, Repeated

TREE_FILE = "tree.nwk"
TREE_SUFFIXES = (".nwk", ".newick", ".tre", ".tree", ".trees", ".nex", ".nexus")


def prepare(
    tree: Path,
    *,
    zero_negative: Flag = False,
    strip_suffixes: Flag = False,
    suffix: str | None = None,
    rename: Path | None = None,
    outgroup: Repeated = (),
    midpoint: Flag = False,
    extract: str | None = None,
    keep: Repeated = (),
    keep_file: Path | None = None,
    drop: Repeated = (),
    drop_file: Path | None = None,
    one_per_species: Flag = False,
    grafen: Flag = False,
    ultrametric: Flag = False,
    synonyms: Path | None = None,
    burnin: float = 0,
    thin: int = 1,
    output: Output = PRINT_ONLY,
) -> None:
    """Root, prune, rename or mend a tree, in the order of the options here, and save tree.nwk under --out.

    Parameters
    ----------
    tree
        A Newick or NEXUS file, of one tree or a sample. It is never changed.
    zero_negative
        Make negative lengths zero, if none is more than 1% of the tree's height.
    strip_suffixes
        Cut what follows each species' name, such as _ott123, _FAMILY_ORDER or a voucher.
    suffix
        Cut this ending instead. It is a regular expression, such as "_[0-9]+".
    rename
        A table of two columns: old names, and new ones.
    outgroup
        Root on the branch to this species or clade. Write A,B or repeat it for several.
    midpoint
        Root halfway between the two tips that lie furthest apart.
    extract
        Keep one clade: a node's label, or A,B for the common ancestor of two species.
    keep
        Keep only these: a species, a node's label, A,B for both or A+B for their clade. May be repeated.
    keep_file
        Keep only the species in this list or table, such as your traits.
    drop
        Drop these, named as for --keep. May be repeated.
    drop_file
        Drop the species in this list or table.
    one_per_species
        Keep one tip for each species. Without --suffix or --rename, it strips suffixes.
    grafen
        Give the tree Grafen's lengths, in place of any that it has. They are not times.
    ultrametric
        Remove the rounding from a nearly ultrametric tree.
    synonyms
        A table with two names of one species in each row, for finding those to root on, keep or drop.
    burnin
        How many trees to skip at the start or, if below 1, what share of them.
    thin
        Of the rest, take the first and then one in this many.
    """
    from cladence.cli.deliver import deliver, require_writable
    from cladence.studies import preparing

    if output.out is not None and output.out.suffix.lower() in TREE_SUFFIXES and not output.out.is_dir():
        raise InputError(
            f"--out names a folder, in which the tree is saved as {TREE_FILE}, not {output.out}."
        )
    require_writable(output, f"{TREE_FILE} steps.csv tips.csv tree")
    kept: list[str | Path] = [*keep, *filter(None, [keep_file])]
    dropped: list[str | Path] = [*drop, *filter(None, [drop_file])]
    result = preparing.prepare(
        tree, zero_negative=zero_negative, strip_suffixes=strip_suffixes, suffix=suffix, rename=rename,
        outgroup=outgroup or None, midpoint=midpoint, extract=extract, keep=kept or None, drop=dropped,
        one_per_species=one_per_species, grafen=grafen, ultrametric=ultrametric, synonyms=synonyms,
        burnin=burnin, thin=thin,
    )  # fmt: skip
    inputs = [path for path in (tree, rename, keep_file, drop_file, synonyms) if path]
    deliver(result, output, inputs, {TREE_FILE: "\n".join([*result.newick, ""])})
    note(
        f"Saved {output.out / TREE_FILE}."
        if output.out
        else "Nothing was saved; add --out DIR to keep the tree."
    )
