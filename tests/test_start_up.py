import os
import subprocess
import sys

import pytest

from cladence.cli import COMMANDS, compile

ONE_KERNEL = "cladence.Tree([-1, 0], [0, 1], ['', 'a'])"


def python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | environment,
    )


def test_help_imports_nothing_heavy():
    done = python("-X", "importtime", "-m", "cladence", "rates", "--help")
    assert "--trait" in done.stdout
    assert not {"numpy", "pandas", "numba"} & set(done.stderr.split())


def test_only_the_first_run_says_that_it_is_compiling(tmp_path):
    script = f"import cladence.cli; cladence.cli.run = lambda _: {ONE_KERNEL} and 0; cladence.cli.main()"
    first, second = (python("-c", script, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert ("Compiling" in first.stderr, second.stderr) == (True, "")


def test_a_later_run_loads_kernels_without_importing_the_compiler(tmp_path):
    script = f"import sys, cladence; {ONE_KERNEL}; print('numba.np.linalg' in sys.modules)"
    first, second = (python("-c", script, NUMBA_CACHE_DIR=str(tmp_path)).stdout for _ in range(2))
    assert (first, second) == ("True\n", "False\n")


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    script = f"import cladence; print({ONE_KERNEL})"
    assert "1 tips" in python("-c", script, NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache")).stdout


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("arguments", [["--help"], ["simulate", "--tips", "4"]])
def test_a_full_standard_output_gives_a_message(arguments):
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "cladence", *arguments]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, encoding="utf-8")
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("Error: Cannot write the output: ")


def test_compiling_ahead_runs_every_command(cli, tmp_path, monkeypatch):
    commands = [compile.FIRST, *(each for group in compile.GROUPS for each in group)]
    assert set(COMMANDS) - {each.split()[0] for each in commands} <= {"compile", "example"}
    compile.write_examples(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert {each: done.err for each in commands if (done := cli(*each.split())).status} == {}


def test_compiling_ahead_starts_processes_and_says_where_the_code_is(cli, monkeypatch):
    monkeypatch.setattr(compile, "GROUPS", [["prepare tree.nwk --grafen"]])
    done = cli("compile")
    assert done.out.startswith("Compiled into ") and "Compiled prepare." in done.err
