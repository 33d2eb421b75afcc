"""The command line. A command's module imports nothing heavy until it runs."""

import errno
import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from cyclopts import App, CycloptsError

from cladence import __version__
from cladence.base.errors import DataNote, InputError
from cladence.cli import current

BAD_INPUT, INTERRUPTED = 2, 130
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

# Each is the function of its own name in the module of its own name.
COMMANDS = {
    "rates": "The rate on every branch, its ARMA model, and whether rates are inherited.",
    "ridge": "Ridge rates and ancestors, with covariates, predictors, fossils or many traits.",
    "models": "Which process shaped a trait: Brownian motion, a pull to an optimum, a burst or a trend.",
    "shifts": "Clades in which a trait evolved faster or slower, or towards another optimum.",
    "pgls": "Regression that allows for shared ancestry.",
    "pglm": "Logistic and Poisson regression that allow for shared ancestry.",
    "correlate": "Whether traits evolve together, whichever is named first.",
    "multivariate": "Many traits at once: their correlations, missing cells and principal components.",
    "manova": "Whether many traits, taken as one, depend on some predictors.",
    "signal": "How closely relatives resemble each other: Pagel's λ and Blomberg's K.",
    "discrete": "The history of a discrete trait: its rates, its ancestors and maps of its changes.",
    "tree": "A tree and a network from one or more alignments.",
    "date": "A dated tree, with intervals for its ages, from one in substitutions per site.",
    "check": "What was read and matched, and what will matter to an analysis.",
    "prepare": "A tree rooted, pruned, renamed or mended for analysis.",
    "simulate": "Simulated trees and traits, with their true values.",
    "power": "How often the tests of direction detect a given φ or half-life.",
    "example": "A copy of the example data, to try the other commands on.",
    "compile": "Compile everything now, so that no first run has to wait.",
}


def _app() -> App:
    app = App(
        name="cladence",
        help="Phylogenetic comparative analysis.",
        version=__version__,
        suppress_keyboard_interrupt=False,
    )
    for name, purpose in COMMANDS.items():
        app.command(f"cladence.cli.{name}:{name}", name=name, help=purpose)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    current.arguments[:], current.notes[:] = arguments, []
    with warnings.catch_warnings():
        warnings.simplefilter("default", DataNote)
        warnings.showwarning = _show_note
        try:
            _app()(list(arguments), exit_on_error=False, result_action="return_value")
        except CycloptsError:
            return BAD_INPUT
        except InputError as error:
            print(f"Error: {error}", file=sys.stderr)
            return BAD_INPUT
        except KeyboardInterrupt:
            return INTERRUPTED
    return 0


def main() -> None:
    # Importing makes many objects and little garbage, so frequent collections only slow the start.
    gc.set_threshold(100_000)
    log = logging.getLogger("cladence")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Summaries hold Greek letters, which a redirected Windows console cannot encode.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status = run(sys.argv[1:])
        print(end="", flush=True)
    except BrokenPipeError:
        # The reader has had enough, as `head` has.
        status = 0
        _close_output()
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        status = BAD_INPUT
        with suppress(OSError):
            print(f"Error: Cannot write the output: {error.strerror}.", file=sys.stderr)
        _close_output()
    gc.freeze()
    sys.exit(status)


def _close_output() -> None:
    """Python must not try to flush it again on its way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _show_note(message: Warning | str, *_: Any, **__: Any) -> None:
    if str(message) not in current.notes:
        current.notes.append(str(message))
        print(f"Note: {message}", file=sys.stderr)
