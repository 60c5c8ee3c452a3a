"""Find and read the progress files of a class. Learners control them, and root may read them."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from mwkit.lab.lessons import DEFAULT_DIRECTORY_NAME
from mwkit.progress_file import PROGRESS_FILE_NAME, STATE_DIRECTORY_NAME, Records, read_progress


def read_learners(paths: Iterable[Path]) -> tuple[dict[str, Records], list[str]]:
    """Return each learner's records by name, and an error message for each skipped path."""
    learners: dict[Path, tuple[str, Records]] = {}
    errors = []
    for path in paths:
        try:
            files = _find_progress_files(path)
        except OSError as error:
            errors.append(str(error))
            continue
        for file in files:
            try:
                records = read_progress(file, follow_symlinks=False).exercises
                learners[file.parent.resolve() / file.name] = _get_learner_name(file), records
            except (OSError, ValueError) as error:
                errors.append(str(error))
    name_counts = Counter(name for name, _ in learners.values())
    rows = {
        name if name_counts[name] == 1 else f"{name} ({file})": records
        for file, (name, records) in learners.items()
    }
    return {name: rows[name] for name in sorted(rows, key=_get_natural_sort_key)}, errors


def _find_progress_files(path: Path) -> list[Path]:
    """Return the progress files that `path` stands for. A lesson directory's may not exist yet."""
    if not path.is_dir():
        path.lstat()  # Raise if it is missing.
        files = [path]
    elif (path / DEFAULT_DIRECTORY_NAME).is_dir():
        files = [path / DEFAULT_DIRECTORY_NAME / PROGRESS_FILE_NAME]
    elif (path / STATE_DIRECTORY_NAME).is_dir():
        files = [path / PROGRESS_FILE_NAME]
    else:
        files = sorted(child for child in path.iterdir() if child.suffix.lower() == ".json")
    if not files:
        raise FileNotFoundError(f"{path} contains no {DEFAULT_DIRECTORY_NAME} and no .json file")
    if files[0].parent.name == DEFAULT_DIRECTORY_NAME and files[0].parent.is_symlink():
        raise OSError(f"{files[0].parent} is a symbolic link")
    return files


def _get_learner_name(file: Path) -> str:
    """Return the stem of a renamed or numbered download, otherwise the name of the directory."""
    directory = file.parent.resolve()
    if file.name != PROGRESS_FILE_NAME:
        return file.stem
    if directory.name == DEFAULT_DIRECTORY_NAME:
        return directory.parent.name
    is_first_download = any(directory.glob(f"{file.stem}*(*).json"))
    return file.stem if is_first_download else directory.name


def _get_natural_sort_key(name: str) -> str:
    return re.sub(r"\d+", lambda match: match[0].zfill(20), name.casefold())
