"""Time the views of a long run: text, queries, figures, comparison, and the page in Chromium.

Run with `uv run python -m benchmarks.viewer`.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Browser

import mwkit
from benchmarks.workload import Workload, create_input
from mwkit.run import Run, get_raw_trace
from tests.support.browser import launch_chromium, open_guarded_page

REPEAT_COUNT = 5
SEARCH_TEXT = "City"  # Every model call and every tool call adds it.
# Reading offsetHeight forces a layout, which is included in each time.
MEASURE_STEP_TIMES = """() => {
    const scrubber = document.querySelector("[aria-label=step]");
    const forward = document.querySelector("[aria-label='Step forward']");
    const times = [];
    for (let position = 1; position <= 20; position++) {
        for (let step = 0; step < 10; step++) {
            const start = performance.now();
            if (step) forward.click();
            else {
                scrubber.value = (scrubber.max * position) / 21;
                scrubber.dispatchEvent(new Event("input"));
            }
            document.body.offsetHeight;
            times.push(performance.now() - start);
        }
    }
    return times;
}"""
MEASURE_LOAD_TIME = """async () => {
    while (!document.querySelector(".mw-highlight")) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return performance.now();
}"""
MEASURE_SEARCH_TIME = """(text) => {
    const input = document.querySelector("[aria-label=search]");
    const start = performance.now();
    input.value = text;
    input.dispatchEvent(new Event("input"));
    document.body.offsetHeight;
    return performance.now() - start;
}"""
MEASURE_SWITCH_TIME = """() => {
    const start = performance.now();
    document.querySelector(".mw-switch input").click();
    document.body.offsetHeight;
    return performance.now() - start;
}"""


def measure_median_ms(run: Run, action: Callable[[Run], object]) -> float:
    times = []
    for _ in range(REPEAT_COUNT):
        uncached = Run(get_raw_trace(run))  # A run caches its redaction and its layout.
        start = time.perf_counter()
        action(uncached)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def measure_views(workload: Workload, browser: Browser, output_directory: Path) -> dict[str, float]:
    with mwkit.watch() as runs:
        workload.build().invoke(create_input())
    run, path = runs[0], output_directory / "run.html"
    results = {
        "print(run), ms": measure_median_ms(run, str),
        "first blame, ms": measure_median_ms(run, lambda run: run.blame(SEARCH_TEXT)),
        "first profile, ms": measure_median_ms(run, Run.profile),
        "plot and save as PNG, ms": measure_median_ms(
            run, lambda run: run.save(output_directory / "run.png")
        ),
        "waterfall, drawn, ms": measure_median_ms(
            run, lambda r: r.plot("waterfall").draw_without_rendering()
        ),
        "compare, ms": measure_median_ms(
            run, lambda run: mwkit.compare(run, Run(get_raw_trace(run)))
        ),
        "compare and serialize for display, ms": measure_median_ms(
            run, lambda run: mwkit.compare(run, Run(get_raw_trace(run))).serialize()
        ),
        "save as a page, ms": measure_median_ms(run, lambda run: run.save(path)),
        "page size, kB": path.stat().st_size / 1000,
    }
    load_times, step_times, search_times, switch_times = [], [], [], []
    for _ in range(REPEAT_COUNT):
        with open_guarded_page(browser) as page:
            page.goto(path.as_uri())
            load_times.append(page.evaluate(MEASURE_LOAD_TIME))
            step_times += page.evaluate(MEASURE_STEP_TIMES)
            search_times.append(page.evaluate(MEASURE_SEARCH_TIME, SEARCH_TEXT))
            switch_times.append(page.evaluate(MEASURE_SWITCH_TIME))
    return results | {
        "page usable, ms": statistics.median(load_times),
        "search, ms": statistics.median(search_times),
        "switch changes only, ms": statistics.median(switch_times),
        "step redraw, median, ms": statistics.median(step_times),
        "step redraw, 95th percentile, ms": statistics.quantiles(step_times, n=20)[-1],
    }


def main() -> None:
    workloads = [Workload(1), Workload(100), Workload(1_000), Workload(100, middlewares=25)]
    with tempfile.TemporaryDirectory() as output_directory, launch_chromium() as browser:
        columns = [measure_views(load, browser, Path(output_directory)) for load in workloads]
    headings = [f"{load.middlewares} × {load.rounds:,}" for load in workloads]
    print(f"| Middlewares × rounds | {' | '.join(headings)} |\n|---{'|--:' * len(headings)}|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{column[name]:,.1f}' for column in columns)} |")


if __name__ == "__main__":
    main()
