"""Read and write files of runs. docs/format.md describes the format."""

import errno
import os
import uuid
import warnings
from collections.abc import Iterable
from pathlib import Path

import msgspec

from mwkit.trace import codec
from mwkit.trace.migration import add_recorded_facts, decode_version_1
from mwkit.trace.schema import Trace
from mwkit.trace.validation import validate_trace

MAX_FILE_BYTES = 500_000_000
_RECORD_PREFIX = f'{{"format":"{codec.FORMAT}"'.encode()


class RunFileError(ValueError):
    """A file cannot be read, or written, as saved runs."""


class _Header(msgspec.Struct):
    format: str
    version: int


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data` to `path`. On failure, an existing file is unchanged."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: the directory {path.parent} does not exist.")
    # Renaming needs only the directory's permission, so it would replace a read-only file.
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise PermissionError(errno.EACCES, "Cannot replace a read-only file", str(path))
    temporary = target.with_name(f".mwkit-{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def encode_traces(traces: Iterable[Trace]) -> bytes:
    """Return the content of a `.json` file that holds `traces`, which must be redacted."""
    encoder = codec.Encoder()
    data = encoder.encode(list(traces))
    if problem := check_limits(len(data), encoder.reference_count):
        raise RunFileError(f"These runs take {problem}. Save fewer to each file.")
    return data


def check_limits(byte_count: int, reference_count: int = 0) -> str | None:
    """Return a description of the file limit that is exceeded, or None."""
    if byte_count > MAX_FILE_BYTES:
        return f"{byte_count / 1e6:,.0f} MB, over the limit of {MAX_FILE_BYTES / 1e6:,.0f} MB"
    if reference_count > codec.MAX_REFERENCES:
        return f"{reference_count:,} references, over the limit of {codec.MAX_REFERENCES:,}"
    return None


def read_traces(path: Path) -> list[Trace]:
    """Return the traces in a `.json` or `.jsonl` file, or in a directory's files by start time."""
    if not path.is_dir():
        return _read_file(path)
    paths = sorted(p for p in path.iterdir() if p.suffix.lower() in (".json", ".jsonl"))
    traces = (trace for child in paths if child.is_file() for trace in _read_file(child))
    return sorted(traces, key=lambda trace: trace.started)


def _read_file(path: Path) -> list[Trace]:
    if problem := check_limits(path.stat().st_size):
        raise RunFileError(f"{path} takes {problem}.")
    decoder, data = codec.Decoder(), path.read_bytes()
    if path.suffix.lower() != ".jsonl":
        return _read_record(data, str(path), decoder)
    traces = []
    for number, line in enumerate(data.splitlines(keepends=True), 1):
        location = f"{path} line {number}"
        try:
            traces += _read_record(line, location, decoder) if line.strip() else []
        except RunFileError:
            if line.endswith(b"\n") or not _RECORD_PREFIX.startswith(line[: len(_RECORD_PREFIX)]):
                raise
            message = f"{location} is incomplete and was skipped: its write was interrupted."
            warnings.warn(message, stacklevel=4)
    return traces


def _read_record(data: bytes, location: str, decoder: codec.Decoder) -> list[Trace]:
    try:
        text = data.decode("utf-8-sig")
        header = msgspec.json.decode(text, type=_Header, strict=False)
    except UnicodeDecodeError as error:
        raise RunFileError(f"{location} is not UTF-8 text, as saved runs are: {error}.") from None
    except msgspec.ValidationError:
        header = _Header("", 0)
    except (msgspec.DecodeError, RecursionError) as error:
        raise RunFileError(f"{location} is cut short or is not JSON: {error}.") from None
    if header.format != codec.FORMAT:
        raise RunFileError(f"{location} is JSON, but not a file of mwkit runs.")
    if header.version > codec.VERSION:
        raise RunFileError(
            f"{location} has format version {header.version}, and this mwkit reads up to "
            f"{codec.VERSION}. Upgrade mwkit to open it."
        )
    try:
        traces = decode_version_1(text) if header.version == 1 else decoder.decode(text)
        for trace in traces:
            validate_trace(trace)
            if header.version == 1:
                add_recorded_facts(trace)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise RunFileError(f"{location} is damaged: {error}.") from None
    return traces
