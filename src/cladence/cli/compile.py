"""``cladence compile``: compile every kernel now, by running each command once on the example data."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from cladence.base.errors import InputError

DATA = "tree.nwk traits.csv"
ONE, TWO = "--trait log_orbit_area", "--trait log_orbit_area --trait log_skull_length"
# Every command reads a tree and a table, so this goes first and alone.
FIRST = f"check {DATA} --out checked"
# The commands of a group share kernels, and so run in turn. The longest groups come first.
GROUPS = (
    (
        f"rates {DATA} {ONE} --group activity --out rates",
        f"ridge {DATA} {ONE}",
        f"ridge {DATA} {TWO}",
        f"ridge {DATA} {ONE} --convention rrphylo",
        "simulate --tips 20 --model arma --phi 0.5 --out simulated",
        "power tree.nwk --half-life 1 --replicates 10 --workers 1",
    ),
    (
        f"pgls {DATA} log_orbit_area~activity --compare",
        f"correlate {DATA} {TWO} --trait activity --trait group",
        f"signal {DATA} {ONE} --ancestral-states",
        f"signal {DATA} --trait activity",
        f"pglm {DATA} activity=='Nocturnal'~log_orbit_area",
        f"discrete {DATA} --trait activity --simmap maps.tre",
        f"discrete {DATA} --trait group",
        "simulate --tips 40 --model Mk --rates 5 --replicates 2 --out states",
        "correlate states/tree.nwk states/traits.csv --trait y1 --trait y2 --inference pagel",
        "simulate --model Mk --rates 5 --state a --state b --state c --state d --state e --out many",
        "discrete many/tree.nwk many/traits.csv --trait y1",
    ),
    (
        f"models {DATA} {ONE} --group activity",
        f"shifts {DATA} {ONE} --optimum",
        f"shifts {DATA} {TWO} --together",
        f"multivariate tree.nwk gaps.csv {TWO}",
        f"manova {DATA} ~activity {TWO}",
    ),
    (
        "tree mtdna.fasta --bootstrap 2 --workers 1 --root-age 56..80 --draws 2 --out gene",
        "date gene/tree.nwk",
        "prepare gene/tree.nwk --outgroup Lemur_catta --grafen",
        "prepare tree.nwk --ultrametric",
    ),
)


def compile(*, workers: int | None = None) -> None:
    """Compile ahead what each command would compile on its first run, as for an image or a cluster.

    The result is kept in your cache folder, or in NUMBA_CACHE_DIR. It serves processors of this kind.

    Parameters
    ----------
    workers
        The number of cores to use; by default, all of them.
    """
    import joblib

    from cladence.base.jit_cache import cache_root
    from cladence.parallel.tasks import require_workers

    require_workers(workers)
    if cache_root() is None:
        raise InputError("Compiled code cannot be kept. Set NUMBA_CACHE_DIR to a writable folder.")
    with tempfile.TemporaryDirectory() as folder:
        write_examples(Path(folder))
        _run(folder, [FIRST])
        with ThreadPoolExecutor(workers or joblib.cpu_count()) as threads:
            list(threads.map(partial(_run, folder), GROUPS))
    print(f"Compiled into {cache_root()}.")


def write_examples(folder: Path) -> None:
    """The example data, and a copy of their table in which every fifth species lacks its last value."""
    from cladence.data.examples import example_contents

    for name, content in example_contents().items():
        (folder / name).write_bytes(content)
    lines = (folder / "traits.csv").read_text("utf-8").splitlines()
    lines[1::5] = [line.rpartition(",")[0] + "," for line in lines[1::5]]
    (folder / "gaps.csv").write_text("\n".join(lines), "utf-8")


def _run(folder: str, commands: Sequence[str]) -> None:
    """Each has its own process, since one process compiles only one kernel at a time."""
    from cladence.base.jit_cache import cache_root

    environment = os.environ | {"NUMBA_CACHE_DIR": os.path.abspath(str(cache_root()))}
    for command in commands:
        arguments = [sys.executable, "-m", "cladence", *command.split()]
        done = subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
        if done.returncode:
            raise RuntimeError(f"cladence {command} failed:\n{done.stderr}")
        print(f"Compiled {command.split()[0]}.", file=sys.stderr)
