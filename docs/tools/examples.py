"""Running the examples of a page, in the current folder."""

import io
import os
import re
import shlex
from contextlib import redirect_stdout
from importlib.util import find_spec

from cladence.cli import run

# A block of code, and the quotation that may follow it.
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n((?:>[^\n]*\n)+))?", re.MULTILINE | re.DOTALL)


def run_page(page, figures):
    """Run every example, and return each line quoted after a block of commands that they did not print."""
    namespace, misquoted = {}, []
    for language, code, quotation in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
            continue
        with redirect_stdout(io.StringIO()) as printed:
            for line in code.replace("\\\n", " ").splitlines():
                _run_line(shlex.split(line, comments=True), figures)
        quoted = (line.removeprefix(">").strip() for line in quotation.splitlines())
        misquoted += [line for line in quoted if line not in printed.getvalue()]
    return misquoted


def _run_line(words, figures):
    """Other programs, such as pip and make, are not run, nor a command whose optional library is absent."""
    match words:
        case ["cd", folder]:
            os.chdir(folder)
        case ["cladence", *arguments] if "--neighbor-net" not in arguments or find_spec("fastnntpy"):
            if "--out" in arguments and not figures:
                arguments.append("--no-figures")
            if status := run(arguments):
                raise RuntimeError(f"{shlex.join(words)} ended with status {status}.")
