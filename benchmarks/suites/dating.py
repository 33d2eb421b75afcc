"""Dating beside LSD2, in processor seconds. LSD2's include its files, and so do those "from text to text"."""

import resource
import subprocess
import tempfile
from functools import partial

import numpy as np

import cladence
from benchmarks.suites.discrete import processor_time
from benchmarks.support import CLADENCE, peak_megabytes, row
from validation.dating_simulators import CLOCKS, phylogram
from validation.lsd2 import has_lsd2, lsd2_command, settings

N_SITES, HEIGHT = 1000, 0.2


def example(n_tips, clock):
    tree, rng = cladence.simulate_tree("pure-birth", n_tips, seed=1), np.random.default_rng(1)
    tree = tree.with_lengths(tree.lengths / tree.height)
    return phylogram(tree, CLOCKS[clock](tree, rng), N_SITES, HEIGHT, rng)


def child_time(command, folder):
    """The least processor time of three runs."""
    used = [sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])]
    for _ in range(3):
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        used.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
    return np.diff(used).min()


def date(tree, root="keep"):
    return cladence.date_tree(tree, n_sites=N_SITES, root=root)


def beside_lsd2(n_tips, clock):
    """Its defaults collapse short branches, which is quicker. The other setting is its most accurate."""
    tree = example(n_tips, clock)
    text = tree.to_newick()
    ours = {
        "point estimates": processor_time(lambda: date(tree).tree),
        "from text to text": processor_time(lambda: date(cladence.Tree.from_newick(text)).tree.to_newick()),
    }
    with tempfile.TemporaryDirectory() as folder:
        command = lsd2_command(folder, tree, N_SITES)
        ours["cladence date, with intervals"] = child_time([*CLADENCE, "date", "tree.nwk"], folder)
        for peer, options in ("LSD2, most accurate", settings(N_SITES)[-1]), ("LSD2, defaults", []):
            theirs = child_time(command + options, folder) if has_lsd2() else np.nan
            yield from (
                row(f"{job}, {clock}", n_tips, seconds, peer, theirs) for job, seconds in ours.items()
            )


def by_size(n_tips):
    tree = example(n_tips, "both")
    jobs = {"point estimates": lambda: date(tree).tree, "with intervals": lambda: date(tree).intervals}
    if n_tips <= 10_000:
        jobs |= {
            "finding the root": partial(date, tree, "find"),
            "100 draws": lambda: [*date(tree).draws(100)],
        }
    for job, call in jobs.items():
        seconds = processor_time(call)
        memory = peak_megabytes(call) if job == "point estimates" else np.nan
        yield row(job, n_tips, seconds, microseconds_per_tip=1e6 * seconds / n_tips, megabytes=memory)


def rows():
    return [
        *(each for clock in ("strict", "independent", "inherited") for each in beside_lsd2(10_000, clock)),
        *(each for n_tips in (1000, 10_000, 100_000, 1_000_000) for each in by_size(n_tips)),
    ]
