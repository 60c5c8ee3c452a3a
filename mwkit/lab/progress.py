"""Record and display the progress in the current lesson directory, without importing LangChain."""

import os
import sqlite3
import sys
from collections import defaultdict
from html import escape
from pathlib import Path
from urllib.parse import quote

from mwkit.findings.text import make_printable
from mwkit.lab.course_index import LESSON_EXERCISES
from mwkit.lab.lessons import MANIFEST_PATH
from mwkit.progress_file import (
    PROGRESS_FILE_NAME,
    SYMBOL_LEGEND,
    ExerciseRecord,
    Records,
    read_progress,
    update_progress,
)

_NOTEBOOK_VARIABLE = "JPY_SESSION_NAME"  # Jupyter Server sets it to the notebook's path.


def record_check(name: str, failed_scenario: str | None) -> None:
    """Save a check of the exercise `name`, unless it ran in a test or in another directory."""
    is_test = "PYTEST_CURRENT_TEST" in os.environ and "pytest" in sys.modules
    if is_test or not (directory := _find_lesson_directory()):
        return
    path = Path(os.environ.get(_NOTEBOOK_VARIABLE, "")).resolve()
    is_lesson = path.is_file() and path.is_relative_to(directory)
    notebook = path.relative_to(directory).as_posix() if is_lesson else None
    try:
        with update_progress(directory) as saved:
            saved.exercises = _create_course_records() | saved.exercises
            record = saved.exercises.setdefault(name, ExerciseRecord())
            if name not in LESSON_EXERCISES:
                record.lesson = notebook or record.lesson
            record.passed |= failed_scenario is None
            record.attempt_count += 1
            record.failed_scenario = failed_scenario or record.failed_scenario
            saved.last_lesson = notebook or record.lesson or saved.last_lesson
    except (OSError, sqlite3.Error) as error:
        print(f"mwkit: this result was not saved in your progress: {error}", file=sys.stderr)


def progress() -> ProgressTable:
    """Return the results in the current lesson directory. A notebook displays a table."""
    return ProgressTable()


class ProgressTable:
    """The record of each exercise: the course in order, then any other that was checked."""

    def __init__(self) -> None:
        self.exercises = _create_course_records()
        self._directory = _find_lesson_directory()
        self._notice = "" if self._directory else "Results are saved only in the lesson directory."
        if self._directory:
            try:
                self.exercises |= read_progress(self._directory / PROGRESS_FILE_NAME).exercises
            except (OSError, ValueError) as error:
                self._notice = str(error)
        remaining = [name for name, record in self.exercises.items() if not record.passed]
        self._next_name = next(iter(remaining), None)
        count = len(self.exercises)
        self._total = f"{count - len(remaining)} of {count} exercises passed."
        self._labels: dict[str | None, dict[str, str]] = defaultdict(dict)
        for name, record in self.exercises.items():
            self._labels[record.lesson][name] = f"{record.symbol} {name}"

    def __repr__(self) -> str:
        lines = [self._total, ""]
        if name := self._next_name:
            lines[0] += f" Next: {name}, in {self.exercises[name].lesson or 'your own notebook'}"
        for lesson, labels in self._labels.items():
            lines.append(f"{_get_title(lesson):23}  {'  '.join(labels.values())}")
        return "\n".join(map(make_printable, [*lines, "", SYMBOL_LEGEND, self._notice])).rstrip()

    def _repr_html_(self) -> str:
        heading = f"<b>{self._total}</b>"
        if name := self._next_name:
            heading += f" Next: {self._format_link(name, self.exercises[name].lesson, name)}"
        rows, cell = [], '<td style="text-align: left">'
        for lesson, labels in self._labels.items():
            links = [self._format_link(label, lesson, name) for name, label in labels.items()]
            title = self._format_link(_get_title(lesson), lesson)
            rows.append(f"<tr>{cell}{title}</td>{cell}{' &emsp;'.join(links)}</td></tr>")
        table = f'<table style="margin-left: 0; font-size: inherit">{"".join(rows)}</table>'
        return f"<p>{heading}</p>{table}<p>{SYMBOL_LEGEND}<br>{escape(self._notice)}</p>"

    def _format_link(self, text: str, lesson: str | None, name: str | None = None) -> str:
        if not lesson:
            return escape(text)
        path = Path(os.path.relpath(self._directory / lesson) if self._directory else lesson)
        anchor = f"#Exercise:-{quote(name.replace(' ', '-'))}" if name else ""
        return f'<a href="{quote(path.as_posix())}{anchor}">{escape(text)}</a>'


def _find_lesson_directory() -> Path | None:
    """Return the working directory if `mwkit lab` created it. In a notebook, also try parents."""
    try:
        directory = Path.cwd().resolve()
    except FileNotFoundError:
        return None
    candidates = [directory, *(directory.parents if _NOTEBOOK_VARIABLE in os.environ else ())]
    return next((path for path in candidates if (path / MANIFEST_PATH).is_file()), None)


def _create_course_records() -> Records:
    return {name: ExerciseRecord(entry.lesson) for name, entry in LESSON_EXERCISES.items()}


def _get_title(lesson: str | None) -> str:
    return Path(lesson).stem.replace("_", " ") if lesson else "other"
