"""Compiled kernels on disk: never out of date, and never a reason for a run to fail."""

import hashlib
import inspect
import logging
import os
import pickle
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core.caching import FunctionCache, NullCache
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys


class KernelCache(NullCache):
    """Numba's cache, in a folder named after all that is compiled into the kernel.

    Numba alone notices only edits to the kernel's own file, and raises on a damaged file or a full disk.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # Read now, so that an upgrade during a session cannot file the old code under the new source.
        _file_digest(inspect.getfile(function))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if (folder := self._folder(sig)) is None:
            return None
        try:
            # The public method first imports all that compiling needs, which takes a fifth of a short run.
            rtsys.initialize(target_context)
            return self._cache_in(folder)._load_overload(sig, target_context)
        except Exception:
            # Unpickling a damaged file can raise anything. Without it, the kernel is compiled and saved anew.
            shutil.rmtree(folder, ignore_errors=True)
            return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if (folder := self._folder(sig)) is None:
            return
        try:
            self._cache_in(folder).save_overload(sig, cres)
        except Exception:
            _say_not_kept(folder.parent)

    def _folder(self, signature: Any) -> Path | None:
        """One for each signature, so that a lost index cannot give one signature another's code."""
        root = cache_root()
        return root and root / hashlib.sha256(self._ingredients + str(signature).encode()).hexdigest()[:20]

    @cached_property
    def _ingredients(self) -> bytes:
        options = _file_digest(str(Path(__file__).with_name("jit.py")))
        return b"\0".join([options, *_compiled_in(self._function, set())])

    def _cache_in(self, folder: Path) -> FunctionCache:
        config: Any = numba.config
        previous, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            kept = FunctionCache(self._function)
        finally:
            config.CACHE_DIR = previous
        # Numba falls back on folders of its own, whose names would not cover the ingredients.
        if not Path(kept.cache_path).is_relative_to(folder):
            raise OSError(f"{folder} cannot be written.")
        return kept


def _compiled_in(function: Any, seen: set[Any]) -> Iterator[bytes]:
    """A kernel's source, and the kernels and constants that it names, wherever they are defined."""
    if function in seen:
        return
    seen.add(function)
    yield function.__qualname__.encode() + _file_digest(inspect.getfile(function))
    names = list(_names(function.__code__))
    named = [function.__globals__[name] for name in names if name in function.__globals__]
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    yield from _frozen((*named, *enclosed, function.__defaults__), names, seen)


def _frozen(value: Any, names: list[str], seen: set[Any]) -> Iterator[bytes]:
    if isinstance(value, Dispatcher):
        yield from _compiled_in(value.py_func, seen)
    elif isinstance(value, tuple):
        for item in value:
            yield from _frozen(item, names, seen)
    elif isinstance(value, ModuleType):
        if (visit := (value, *names)) not in seen:
            seen.add(visit)
            yield from _frozen(tuple(vars(value)[name] for name in names if name in vars(value)), names, seen)
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.ndarray):
        yield pickle.dumps(value)
    elif (module := str(getattr(value, "__module__", ""))).startswith("cladence."):
        # Such as a named tuple's class, whose order of fields is compiled in.
        yield _file_digest(inspect.getfile(sys.modules[module]))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


@cache
def _file_digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


@cache
def cache_root() -> Path | None:
    """Where compiled code is kept, or None if that folder cannot be written."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("cladence"))
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return folder
    return None


@cache
def _say_not_kept(root: Path) -> None:
    logging.getLogger("cladence").info("Cannot save compiled code in %s. Is its disk full?", root)
