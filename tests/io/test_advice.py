"""No message advises an option that its command lacks."""

import ast
import importlib
import re
from pathlib import Path

import pytest
from cyclopts import App

import cladence
from cladence.cli import COMMANDS

PACKAGE = Path(cladence.__file__).parent
TRAIT_COMMANDS = ["rates", "ridge", "shifts", "pgls", "correlate", "signal", "check"]
ANALYSES = TRAIT_COMMANDS[:-1]
ANSWERING = [name for name in COMMANDS if name not in ("compile", "example")]
TABLE_READER = ["tables", "layout", "cell_values", "grid", "long_tables", "workbooks", "workbook_sizes"]
# The commands that can show a module's messages, by the start of its path. The first match counts.
SHOWN_BY = {
    # Its text is other commands, which it runs.
    "cli/compile.py": [],
    "cli/example.py": ["example"],
    **{f"cli/{name}.py": [name] for name in ANSWERING},
    **dict.fromkeys([f"io/{name}.py" for name in TABLE_READER], TRAIT_COMMANDS),
    **dict.fromkeys(["data/names.py", "data/matching.py", "data/individuals.py"], TRAIT_COMMANDS),
    **dict.fromkeys(["cli/deliver.py", "io/output.py", "report/", "figures/"], ANSWERING),
    **dict.fromkeys(["sequences/", "io/alignments/"], ("tree",)),
    "cli/options.py": ["rates", "ridge", "shifts", "signal"],
    "pooling/wording.py": ["rates", "shifts"],
    **dict.fromkeys(["tree/", "io/remedies.py", "studies/preparing.py"], ("prepare",)),
    "studies/checking.py": ["check"],
    "studies/rates.py": ["rates"],
    "models/markov.py": ["discrete", "simulate"],
    "arma/power.py": ["power"],
    "arma/": ["rates"],
    "ridge_rates/": ["ridge"],
    "speed/": ["shifts"],
    "simulation/": ["simulate"],
    "traits/": ["signal"],
    "dating/": ["date", "tree"],
    "glm/": ["pglm"],
    "regression/correlation.py": ["correlate"],
    "regression/": ["pgls"],
    "": ANALYSES,
}


def advised_options(path):
    """The options in a module's sentences, leaving out docstrings."""
    module = ast.parse(path.read_text(encoding="utf-8"))
    docstrings = {node.value for node in ast.walk(module) if isinstance(node, ast.Expr)}
    texts = [
        node.value for node in ast.walk(module) if isinstance(node, ast.Constant) and node not in docstrings
    ]
    sentences = "\n".join(text for text in texts if isinstance(text, str) and " " in text)
    named = [
        f"--{name.replace('_', '-')}" for name in re.findall(r"\bthe option (\w+)(?=[.,;]| \()", sentences)
    ]
    return {*re.findall(r"(?<![\w-])--[a-z][a-z-]+", sentences), *named}


def options_of(command):
    app = App(default_command=getattr(importlib.import_module(f"cladence.cli.{command}"), command))
    return {name for argument in app.assemble_argument_collection() for name in argument.names}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_every_option_that_its_messages_advise(command):
    options, lacking = options_of(command), {}
    for path in PACKAGE.rglob("*.py"):
        name = path.relative_to(PACKAGE).as_posix()
        commands = next(commands for start, commands in SHOWN_BY.items() if name.startswith(start))
        if command in commands and (absent := advised_options(path) - options):
            lacking[name] = absent
    assert lacking == {}


def test_advice_is_found():
    assert {"--individuals", "--ignore-suffixes"} <= advised_options(PACKAGE / "data/names.py")


@pytest.mark.parametrize("command", TRAIT_COMMANDS)
def test_every_trait_command_takes_individuals(command):
    assert "--individuals" in options_of(command)
