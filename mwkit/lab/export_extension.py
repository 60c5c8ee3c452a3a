"""IPython extension for `mwkit check --export`: save each cell's runs as EXECUTION_COUNT.html."""

from typing import Any

from mwkit.instrumentation import subscribe_globally
from mwkit.run import Run, Runs


def load_ipython_extension(shell: Any) -> None:
    runs = Runs()

    def save_runs(result: Any) -> None:
        if runs:
            runs.save(f"{result.execution_count}.html")
        runs.clear()

    subscribe_globally(lambda trace: runs.append(Run(trace)))
    shell.events.register("post_run_cell", save_runs)
