"""What `mwkit trace` records, replays and saves, in its process and in child processes."""

from pathlib import Path
from typing import Any

from wrapt import register_post_import_hook

from mwkit.api import create_replay_policy, create_run_callbacks
from mwkit.cli.output import STDERR, print_text
from mwkit.run import Runs, get_raw_trace

_NO_RUNS_MESSAGE = (
    "the script called no agent made by LangChain's create_agent, so there are no runs to show "
    "or save. A stream starts only when it is read, and child processes need --out DIRECTORY/."
)


class TraceSession:
    """Record every run of this process from now on. Unpickling starts a session in a child."""

    def __init__(self, output_path: Path | None, replay_source: Path | None, on_miss: str) -> None:
        self.output_directory = output_path if output_path and output_path.is_dir() else None
        self._output_path, self._runs, self._policy = output_path, Runs(), None
        self._arguments = output_path, replay_source, on_miss
        if replay_source:
            # Import LangChain now, so that no model call can precede the interceptor.
            from mwkit.instrumentation import interceptor, policies  # noqa: PLC0415

            self._policy = create_replay_policy(replay_source, on_miss=on_miss)
            interceptor.install()
            # Never removed: a daemon thread or an exit handler must not make a real call.
            policies.global_policies.append(self._policy)
        # Otherwise wait for the script's own import: it can configure LangChain before that.
        register_post_import_hook(self._subscribe, "langchain.agents")
        if self.output_directory or replay_source:
            register_post_import_hook(self._follow_child_processes, "multiprocessing.spawn")

    def __reduce__(self) -> tuple[type[TraceSession], tuple[object, ...]]:
        return TraceSession, self._arguments

    def report_runs(self) -> bool:
        """Print and save the runs that are in memory. Return False if any run was lost."""
        runs, directory = Runs(self._runs), self.output_directory
        message, is_saved = None if runs else _NO_RUNS_MESSAGE, True
        if directory and runs:
            message, is_saved = f"the runs above were not saved to {directory}", False
        elif directory and any(directory.glob("*.jsonl")):
            message = f"the runs are in {directory}"
        elif runs and self._output_path:
            try:
                runs.save(self._output_path)
                message = f"saved to {self._output_path}"
            except (OSError, ValueError) as error:
                message, is_saved = f"the runs were not saved. {error}", False
        if runs:
            print_text(f"\n{runs}")
        if message:
            print_text(f"mwkit trace: {message}", STDERR)
        return is_saved

    def raise_swallowed_miss(self) -> None:
        if self._policy:
            self._policy.raise_swallowed_miss(map(get_raw_trace, self._runs))

    def _subscribe(self, _module: object) -> None:
        from mwkit.instrumentation import subscribers  # noqa: PLC0415 - imports LangChain

        subscribers.subscribe_globally(*create_run_callbacks(self._runs, self.output_directory))

    def _follow_child_processes(self, spawn: Any) -> None:
        """Add this session to the data that a `multiprocessing` child unpickles when it starts."""
        get_data = spawn.get_preparation_data
        spawn.get_preparation_data = lambda name: get_data(name) | {"mwkit_session": self}
