"""Copy the lessons to a learner's directory and update them without overwriting edits."""

import itertools
import json
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from stat import S_IWUSR

from mwkit.progress_file import PROGRESS_FILE_NAME, STATE_DIRECTORY_NAME, read_progress
from mwkit.trace.files import write_atomically

DEFAULT_DIRECTORY_NAME = "mwkit-lessons"
MANIFEST_PATH = Path(STATE_DIRECTORY_NAME, "delivered")
_EXCLUDED_NAMES = ("__pycache__", PROGRESS_FILE_NAME)
# A wheel has the lessons inside the package, and a checkout has them next to it.
SOURCE_DIRECTORY = Path(__file__).resolve().parents[1] / "lessons"
if not SOURCE_DIRECTORY.is_dir():
    SOURCE_DIRECTORY = SOURCE_DIRECTORY.parents[1] / "notebooks"


def sync_lessons(directory: Path, *source_directories: Path) -> list[str]:
    """Update the copies in `directory`, and return a notice for each that could not be replaced.

    A manifest lists the digest of every version copied so far. A file that matches none, or is
    read-only, is never replaced: the new version is written next to it, once.
    """
    source_directories = source_directories or (SOURCE_DIRECTORY,)
    _validate_directory(directory.resolve(), [path.resolve() for path in source_directories])
    files = {
        name: _read_original(path) for name, path in find_originals(*source_directories).items()
    }
    manifest = directory / MANIFEST_PATH
    manifest.parent.mkdir(parents=True, exist_ok=True)
    digests = manifest.read_text(encoding="utf-8").split() if manifest.exists() else []

    def is_protected(path: Path, new_content: bytes) -> bool:
        if not path.exists() or (content := path.read_bytes()) == new_content:
            return False
        return sha256(content).hexdigest() not in digests or not path.stat().st_mode & S_IWUSR

    notices = []
    for name, content in files.items():
        target, digest = directory / name, sha256(content).hexdigest()
        if is_protected(target, content):
            if digest in digests:
                continue
            suffixes = ("" if number == 1 else f"-{number}" for number in itertools.count(1))
            candidates = (target.with_stem(f"{name.stem}-updated{end}") for end in suffixes)
            target = next(path for path in candidates if not is_protected(path, content))
            notices.append(f"Kept your {name}. Its new version is {target.name}.")
        # Rewriting an unchanged file would make an open JupyterLab report a conflict.
        if not target.exists() or target.read_bytes() != content:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(target, content)
        if digest not in digests:
            digests.append(digest)
            write_atomically(manifest, "".join(f"{line}\n" for line in digests).encode())
    return notices


def find_originals(*source_directories: Path) -> dict[Path, Path]:
    """Return the files to copy, by relative path. A later directory overrides an earlier one."""
    originals = {}
    for source_directory in source_directories:
        if not source_directory.is_dir():
            raise ValueError(f"{source_directory} is not a directory of lessons")
        for path in sorted(source_directory.rglob("*")):
            name = path.relative_to(source_directory)
            is_excluded = any(part[0] == "." or part in _EXCLUDED_NAMES for part in name.parts)
            if path.is_file() and not is_excluded:
                originals[name] = path
    return originals


def find_last_lesson(directory: Path) -> Path | None:
    """Return the relative path of the notebook with the most recent save or exercise check."""
    digests = (directory / MANIFEST_PATH).read_text(encoding="utf-8").split()
    timestamps = []
    for path in directory.glob("[!.]*.ipynb"):
        with suppress(OSError):
            if path.is_file() and sha256(path.read_bytes()).hexdigest() not in digests:
                timestamps.append((path.stat().st_mtime, path))
    progress_path = directory / PROGRESS_FILE_NAME
    with suppress(OSError, ValueError):  # The progress file is optional, and not trusted.
        path = (directory / (read_progress(progress_path).last_lesson or "")).resolve()
        if path.suffix == ".ipynb" and path.is_relative_to(directory) and path.is_file():
            timestamps.append((progress_path.stat().st_mtime, path))
    return max(timestamps)[1].relative_to(directory) if timestamps else None


def _validate_directory(directory: Path, source_directories: list[Path]) -> None:
    """Raise if `directory` is a file, or inside the originals of this or any other checkout."""
    if directory.is_file():
        raise ValueError(f"{directory} is a file; expected a directory for the lessons")
    for path in (directory, *directory.parents):
        in_checkout = path.name == "notebooks" and (path.parent / "mwkit/__init__.py").exists()
        if in_checkout or path in source_directories:
            raise ValueError(f"{path} holds the original lessons; specify another directory")


def _read_original(path: Path) -> bytes:
    """Return the content, without a notebook's outputs, which learners are asked to predict."""
    if path.suffix != ".ipynb":
        return path.read_bytes()
    try:
        notebook = json.loads(path.read_bytes())
        for cell in notebook["cells"]:
            if cell["cell_type"] == "code":
                cell.update(outputs=[], execution_count=None)
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is not a valid notebook: {error}") from None
    return (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode()
