"""Measure what recording costs, for mwkit and its peers. Takes about two minutes.

    uv run --isolated --group bench python -m benchmarks.recording

Each recorder has its own process. They run in random order, and each time is the median ratio to
the plain run of the same repetition. Every reply has provider metadata. mwkit's time includes
redaction.

The cost of not watching is below the noise of any clock, so it is a ratio of executed bytecode
instructions, in all threads. That count leaves out C code, so it overstates the cost of wrappers.
"""

import argparse
import itertools
import os
import random
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib.util import find_spec
from multiprocessing import get_context
from statistics import median
from typing import NamedTuple

from benchmarks import recorders
from benchmarks.workload import Workload

IDLE = "not watching"
SLOW_PEERS = ("OpenInference", "MLflow")
MAX_COUNTED_CALLS = 10
"""In rounds or turns. Counting is slow, and the cost of not watching is fixed for each step."""

type Workers = dict[str, ProcessPoolExecutor]


class Case(NamedTuple):
    name: str
    workload: Workload
    repetition_count: int
    slow_peer_count: int
    """The repetitions for `SLOW_PEERS`, which would need gigabytes at 1,000 rounds."""
    is_async: bool = False


ROUND_CASES = [
    Case("1 round", Workload(1, metadata=True), 41, 41),
    Case("10 rounds", Workload(10, metadata=True), 11, 11),
    Case("100 rounds", Workload(100, metadata=True), 3, 3),
]
CASES = [
    *ROUND_CASES,
    *(case._replace(name=f"{case.name}, async", is_async=True) for case in ROUND_CASES),
    Case("100 turns, checkpointed", Workload(0, metadata=True, turns=100), 1, 1),
    Case("30 rounds, 10,000 rows", Workload(30, metadata=True, row_count=10_000), 3, 1),
    Case("1,000 rounds", Workload(1000, metadata=True), 1, 0),
]


def count_instructions(name: str, case: Case) -> int:
    """Return the bytecode instructions of one execution of `case` under the recorder `name`."""
    arguments = name, case.workload, case.is_async, False
    recorders.measure_seconds(*arguments)  # The first execution fills caches.
    counter, tool, event = itertools.count(), sys.monitoring.PROFILER_ID, sys.monitoring.events
    sys.monitoring.use_tool_id(tool, "mwkit benchmark")
    sys.monitoring.register_callback(tool, event.INSTRUCTION, lambda *_: next(counter))
    sys.monitoring.set_events(tool, event.INSTRUCTION)
    recorders.measure_seconds(*arguments)
    sys.monitoring.free_tool_id(tool)
    return next(counter)


def measure_idle_cost(workers: Workers, case: Case) -> str:
    """Return the ratio of instructions in a process that has recorded, and so has every patch."""
    if max(case.workload.rounds, case.workload.turns) > MAX_COUNTED_CALLS:
        return "not run"
    idle = workers["mwkit"].submit(count_instructions, IDLE, case).result()
    plain = workers["plain"].submit(count_instructions, "plain", case).result()
    return f"{idle / plain:.3f}"


def measure_case(workers: Workers, case: Case, options: argparse.Namespace) -> list[str]:
    """Return the table row of `case`."""
    durations: dict[str, list[float]] = {name: [] for name in workers}
    for repetition in range(case.repetition_count * options.repeat):
        for name in random.Random(repetition).sample(list(workers), len(workers)):
            if name not in SLOW_PEERS or repetition < case.slow_peer_count * options.repeat:
                arguments = name, case.workload, case.is_async, options.cpu
                future = workers[name].submit(recorders.measure_seconds, *arguments)
                durations[name].append(future.result())
    plain = durations.pop("plain")
    ratios = {
        name: median(own / base for own, base in zip(seconds, plain, strict=False))
        for name, seconds in durations.items()
        if seconds
    }
    cells = [f"{ratios[name]:.2f}" if name in ratios else "not run" for name in durations]
    peer_ratio = ratios.get("OpenInference")
    share = f"{(ratios['mwkit'] - 1) / (peer_ratio - 1):.2f}" if peer_ratio else "not run"
    idle_cost = measure_idle_cost(workers, case)
    return [case.name, f"{median(plain) * 1e3:,.1f}", *cells, share, idle_cost]


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="measure CPU time, on a busy machine")
    parser.add_argument("--mlflow", action="store_true", help="also measure MLflow")
    parser.add_argument("--repeat", type=int, default=1, help="multiply the repetition counts")
    parser.add_argument("--only", nargs="+", choices=[case.name for case in CASES], metavar="CASE")
    options = parser.parse_args()
    if not find_spec("openinference"):
        parser.error("OpenInference is not installed. It is in the dependency group `bench`.")
    skipped = {IDLE} if options.mlflow else {IDLE, "MLflow"}
    names = [name for name in recorders.RECORDERS if name not in skipped]
    headings = ["workload", "plain, ms", *names[1:], "mwkit's added time ÷ OpenInference's"]
    headings.append(f"{IDLE}, instructions")
    print(f"{'CPU' if options.cpu else 'Wall'} time, as a ratio to the plain run\n")
    print_row(headings)
    print_row(["---"] * len(headings))
    os.environ["PYTHONHASHSEED"] = "0"
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        arguments = 1, get_context("spawn"), recorders.initialize_worker, (directory,)
        workers = {name: stack.enter_context(ProcessPoolExecutor(*arguments)) for name in names}
        for case in CASES:
            if not options.only or case.name in options.only:
                print_row(measure_case(workers, case, options))


if __name__ == "__main__":
    main()
