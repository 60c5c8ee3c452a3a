"""Measure the rules on a correct run, and on a run with several mistakes in every round.

Run `python -m benchmarks.findings [ROUNDS]`. The exit status is 1 if a run exceeds `TARGET_MS`.
"""

import gc
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from langchain import agents
from langchain.messages import SystemMessage

import mwkit
from benchmarks.workload import InstantModel, SixHooks, Workload, create_input
from mwkit.tools import get_weather

TARGET_MS = 100
ROUND_COUNT = 1000
REPEAT_COUNT = 5


class IneffectiveTrim(SixHooks):
    def wrap_model_call(self, request: Any, handler: Any) -> Any:
        return handler(request.override(system_message=SystemMessage("Be careful.")))

    def before_model(self, state: Any, runtime: Any) -> Any:
        return {"messages": state["messages"][-2:]}


class UndeclaredJump(SixHooks):
    def after_model(self, state: Any, runtime: Any) -> Any:
        return {"jump_to": "end", "undeclared": 1}


class OverwrittenPrompt(SixHooks):
    def wrap_model_call(self, request: Any, handler: Any) -> Any:
        return handler(request.override(system_message=SystemMessage("Answer in French.")))

    def after_model(self, state: Any, runtime: Any) -> Any:
        state["messages"][-1].content += "!"


def build_correct_agent(round_count: int) -> Any:
    return Workload(round_count).build()


def build_faulty_agent(round_count: int) -> Any:
    model = InstantModel(rounds=round_count, parallel=1)
    stack = [IneffectiveTrim(), UndeclaredJump(), OverwrittenPrompt()]
    agent = agents.create_agent(model, [get_weather], middleware=stack)
    return agent.with_config(recursion_limit=10**7)


def measure_milliseconds(function: Callable[[], object]) -> float:
    started = time.process_time()  # The rules never wait, so CPU time excludes only other programs.
    function()
    return (time.process_time() - started) * 1000


def measure_run(label: str, round_count: int) -> tuple[str, float]:
    """Return a table row, and the time of `run.findings`. Reading their text scans for secrets."""
    build_agent = build_correct_agent if label == "correct" else build_faulty_agent
    with mwkit.watch() as runs:
        build_agent(round_count).invoke(create_input())
    run = runs[0]
    gc.collect()
    times = [measure_milliseconds(lambda: run.findings) for _ in range(REPEAT_COUNT)]
    findings, median_ms = run.findings, statistics.median(times)
    text_ms = measure_milliseconds(lambda: list(map(str, findings)))
    sizes = f"{round_count:>8}{len(run.steps):>8}{len(findings):>10}"
    return f"{label:<10}{sizes}{median_ms:>17.1f}{text_ms:>15.1f}", median_ms


def main(round_count: int = ROUND_COUNT) -> int:
    print(f"{'run':<10}{'rounds':>8}{'steps':>8}{'findings':>10}  run.findings ms  first text ms")
    # Recording takes nearly all of the time, so both runs are recorded at once.
    with ProcessPoolExecutor(2) as executor:
        results = list(executor.map(measure_run, ("correct", "faulty"), [round_count] * 2))
    for row, _ in results:
        print(row)
    return int(max(median_ms for _, median_ms in results) > TARGET_MS)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:2])))
