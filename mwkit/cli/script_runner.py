"""Run a script or module in this process, as `python` would run it."""

import builtins
import os
import runpy
import signal
import sys
import threading
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType

_INTERRUPTED_STATUS = 130
_HIDDEN_PATHS = (__file__, f"{Path(__file__).parents[1] / 'instrumentation'}{os.sep}")


def run_program(command: list[str]) -> int:
    """Run `python *command` until its threads have ended, and return its exit status."""
    status = get_exit_status(lambda: _run_as_main(command))
    # The interpreter calls this at exit. Joining the threads would hang on an idle pool.
    return get_exit_status(threading._shutdown) or status  # type: ignore[attr-defined]


def call_before_termination(callback: Callable[[], object]) -> None:
    """Call `callback` before SIGTERM ends this process. uvicorn raises it after its shutdown."""
    process_id = os.getpid()

    def terminate_process(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        try:
            if os.getpid() == process_id:  # A forked child inherits the handler.
                callback()
        finally:
            signal.raise_signal(signal.SIGTERM)

    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, terminate_process)


def get_exit_status(function: Callable[[], object]) -> int:
    """Call `function`, report its exception as the interpreter does, and return the exit status."""
    try:
        function()
    except SystemExit as error:
        if error.code is None or isinstance(error.code, int):
            return error.code or 0
        print(error.code, file=sys.stderr)
        return 1
    except BaseException as error:
        _remove_mwkit_frames(error, set())
        sys.excepthook(type(error), error, error.__traceback__)
        return _INTERRUPTED_STATUS if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _run_as_main(command: list[str]) -> None:
    # `runpy`'s public functions would restore `__main__` before threads and exit handlers have run.
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__builtins__=builtins)
    sys.argv, script = list(command), Path(command[0]).absolute()
    if not sys.flags.safe_path:
        sys.path[0] = str(Path.cwd() if command[0] == "-m" else script.resolve().parent)
    if command[0] == "-m":
        runpy._run_module_as_main(sys.argv.pop(1))  # type: ignore[attr-defined]
    else:
        loader = SourceFileLoader("__main__", str(script))
        vars(module).update(__file__=loader.path, __loader__=loader)
        exec(compile(script.read_bytes(), script, "exec", dont_inherit=True), vars(module))


def _remove_mwkit_frames(error: BaseException | None, visited_ids: set[int]) -> None:
    """Remove mwkit's frames from the tracebacks of `error` and of the exceptions linked to it."""
    if error is None or id(error) in visited_ids:
        return
    visited_ids.add(id(error))
    entries: list[TracebackType] = []
    entry = error.__traceback__
    while entry:
        if not entry.tb_frame.f_code.co_filename.startswith(_HIDDEN_PATHS):
            entries.append(entry)
        entry = entry.tb_next
    error.__traceback__ = None
    for entry in reversed(entries):
        entry.tb_next, error.__traceback__ = error.__traceback__, entry
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for linked_error in (error.__cause__, error.__context__, *members):
        _remove_mwkit_frames(linked_error, visited_ids)
