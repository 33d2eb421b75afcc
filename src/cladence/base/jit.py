"""The one place that sets Numba's options."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.core import event
from numba.core.registry import CPUDispatcher
from numba.core.types import unliteral

from cladence.base.jit_cache import KernelCache, cache_root

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile an array-only function on first use, and keep the machine code on disk."""
    return _compile(function)


def inner(function: Function) -> Function:
    """A kernel that only kernels call. It compiles sooner, as it needs no way in from Python."""
    return _compile(function, no_cpython_wrapper=True)


def inlined(function: Function) -> Function:
    """A kernel copied into its callers: for tiny helpers, and for those that take a kernel as argument."""
    return _compile(function, inline="always")


def unrolled(function: Function) -> Function:
    """A kernel for inner loops that takes arrays: it is merged into its callers after compiling."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True)


class _Kernel(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba would compile a kernel again for each constant that another passes to it."""
        return super().get_call_template(tuple(map(unliteral, args)), kws)


class _InnerKernel(_Kernel):
    def __call__(self, *args: Any) -> None:
        raise TypeError(f"Only kernels can call {self.py_func.__name__}.")


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    kind = _InnerKernel if options.get("no_cpython_wrapper") else _Kernel
    dispatcher: Any = kind(function, locals={}, targetoptions=options)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


class _CompileNotice(event.Listener):
    """Logs once that there will be a wait; the command line shows it."""

    announced = False

    def on_start(self, started: event.Event) -> None:
        if self.announced or not started.data["dispatcher"].py_func.__module__.startswith("cladence."):
            return
        self.announced = True
        later = (
            "Later runs reuse the result."
            if cache_root()
            else "Set NUMBA_CACHE_DIR to a writable folder to keep it."
        )
        logging.getLogger("cladence").info("Compiling for this machine, which can take a minute. %s", later)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
