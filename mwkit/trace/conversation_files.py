"""Append each finished run to its conversation's `.jsonl` file."""

import re
import time
import uuid
from pathlib import Path

from mwkit.trace.codec import Encoder
from mwkit.trace.files import RunFileError, check_limits, read_traces, write_atomically
from mwkit.trace.redaction import redact_trace, redact_traces
from mwkit.trace.schema import Trace
from mwkit.trace.store import Secrets

MAX_OPEN_CONVERSATIONS = 1_000
"""A conversation that is less recent than this many others continues in a new file."""


class TraceAppender:
    """Write runs to `output_directory` without retaining them. It is not thread-safe."""

    def __init__(self, output_directory: Path) -> None:
        self._directory = output_directory.expanduser().resolve()
        self._directory.mkdir(parents=True, exist_ok=True)
        self._files: dict[str | None, _ConversationFile] = {}

    def append(self, raw_trace: Trace) -> Path:
        """Redact and write an ended run, and return its file. Raise `OSError` or `RunFileError`."""
        # After a failure the file stays out of `_files`, so a torn line is always its last.
        file = self._files.pop(raw_trace.conversation, None)
        if file is None or not file.try_append(raw_trace):
            file = _ConversationFile(self._directory, raw_trace.started)
            if not file.try_append(raw_trace):
                raise RunFileError(f"Run {raw_trace.id} is over the limit for a file.")
        if raw_trace.conversation:
            self._files[raw_trace.conversation] = file
        if len(self._files) > MAX_OPEN_CONVERSATIONS:
            del self._files[next(iter(self._files))]
        return file.path


class _ConversationFile:
    def __init__(self, directory: Path, started: float) -> None:
        timestamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(started))
        self.path = directory / f"{timestamp}-{uuid.uuid4().hex[:12]}.jsonl"
        self._size = 0
        self._encoder = Encoder()
        self._redacted: set[str] = set()

    def try_append(self, raw_trace: Trace) -> bool:
        """Return False if the file is full, or if another program has changed or removed it."""
        if self._size and not (self.path.exists() and self.path.stat().st_size == self._size):
            return False
        trace = redact_trace(raw_trace)
        self._redact_earlier_runs(raw_trace.store.secrets)
        line = self._encoder.encode([trace])
        if check_limits(self._size + len(line), self._encoder.reference_count):
            return False
        with self.path.open("ab" if self._size else "xb") as file:
            self._size += file.write(line)
        return True

    def _redact_earlier_runs(self, secrets: Secrets) -> None:
        """Rewrite the file if it holds a credential that a later run has revealed."""
        new_secrets = (secrets | secrets.words) - self._redacted
        self._redacted |= new_secrets
        if not (new_secrets and self._size):
            return
        data = self.path.read_bytes()
        # JSON does not escape letters and digits, so this test has no false negatives.
        segments = (max(re.split(r"[^A-Za-z\d]", secret), key=len) for secret in new_secrets)
        if any(segment.encode() in data for segment in segments):
            traces = read_traces(self.path)
            for trace in traces:
                trace.store.secrets = secrets
            self._encoder = Encoder()
            data = b"".join(self._encoder.encode([trace]) for trace in redact_traces(traces))
            write_atomically(self.path, data)
            self._size = len(data)
