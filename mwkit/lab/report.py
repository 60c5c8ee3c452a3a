"""Format the results of a class as text, CSV or an HTML page."""

import csv
import io
import re
from calendar import Month
from collections import Counter
from collections.abc import Iterator
from html import escape
from itertools import chain
from pathlib import Path

from mwkit.lab.course_index import LESSON_EXERCISES
from mwkit.progress_file import SYMBOL_LEGEND, ExerciseRecord, Records
from mwkit.views.formatting import shorten_text

type Table = list[list[str]]

_LEGEND = f"{SYMBOL_LEGEND}. Results are self-reported: learners can edit them."
_STATUS_BY_SYMBOL = {"✓": "passed", "✗": "failed", "·": ""}
_MAX_TEXT_LENGTH = 500
_MONTH_NAMES = [form for month in Month for form in (month.name, month.name[:3])] + ["SEPT"]
# A spreadsheet reads these as a formula, a number, a Boolean or a date, even in quotes.
_NON_TEXT_PATTERN = re.compile(
    rf"[\W\d]|(true|false)$|({'|'.join(_MONTH_NAMES)})\W*\d[\W\d]*$",
    re.IGNORECASE,
)


class ClassReport:
    """`learners` by exercises: the course in order, then any other exercise that was checked."""

    def __init__(self, learners: dict[str, Records], errors: list[str]) -> None:
        self._exercises = list(dict.fromkeys(chain(LESSON_EXERCISES, *learners.values())))
        self._records = {
            learner: [records.get(name, ExerciseRecord()) for name in self._exercises]
            for learner, records in learners.items()
        }
        self.error_lines = [f"Skipped: {_sanitize_text(error)}" for error in errors]
        self._notes = [_LEGEND, *self.error_lines]

    def format_text(self) -> str:
        # Names are last, because their width in a terminal is not their length.
        header = [*(str(index + 1) for index in range(len(self._exercises))), "Passed", "Learner"]
        grid = [header, *([*cells, name] for name, *cells in self._build_learner_rows())]
        tables = _align_columns(grid, " "), _align_columns(self._build_exercise_table(), "  ")
        return "\n\n".join([*tables, "\n".join(self._notes)])

    def format_csv(self) -> str:
        output = io.StringIO()
        writer = csv.writer(output, quoting=csv.QUOTE_ALL)
        writer.writerow(["learner", *map(_quote_for_spreadsheet, self._exercises)])
        for name, records in self._records.items():
            statuses = (_STATUS_BY_SYMBOL[record.symbol] for record in records)
            writer.writerow([_quote_for_spreadsheet(name), *statuses])
        return f"\N{BYTE ORDER MARK}{output.getvalue()}"  # Excel needs it to decode UTF-8.

    def format_html(self) -> str:
        head = Path(__file__).with_name("report_head.html").read_text(encoding="utf-8")
        grid = [["Learner", *self._exercises, "Passed"], *self._build_learner_rows()]
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes)
        exercises = _render_table(self._build_exercise_table(), "Exercises")
        return f"{head}{notes}{_render_table(grid, 'Learners')}{exercises}</main>\n"

    def _build_learner_rows(self) -> Iterator[list[str]]:
        for name, records in self._records.items():
            symbols = [record.symbol for record in records]
            yield [_sanitize_text(name), *symbols, str(symbols.count("✓"))]

    def _build_exercise_table(self) -> Table:
        table = [["No.", "Exercise", "Passed", "Failing", "Commonest failing scenario"]]
        columns = zip(self._exercises, *self._records.values(), strict=True)
        for number, (name, *records) in enumerate(columns, start=1):
            failures = [record.failed_scenario for record in records if record.symbol == "✗"]
            commonest = Counter(filter(None, failures)).most_common(1)
            text = "".join(f"{_sanitize_text(title)} ({count})" for title, count in commonest)
            passed_count = sum(record.passed for record in records)
            table.append([str(number), name, str(passed_count), str(len(failures)), text])
        return table


def _sanitize_text(text: str) -> str:
    return shorten_text(text, _MAX_TEXT_LENGTH)


def _quote_for_spreadsheet(name: str) -> str:
    text = _sanitize_text(name)
    return f"'{text}" if _NON_TEXT_PATTERN.match(text) else text


def _align_columns(table: Table, separator: str) -> str:
    widths = [max(2, *map(len, column)) for column in zip(*table, strict=True)]
    rows = (map(str.ljust, row, widths, strict=True) for row in table)
    return "\n".join(separator.join(row).rstrip() for row in rows)


def _render_table(table: Table, caption: str) -> str:
    header = "".join(f"<th><span>{escape(text)}</span></th>" for text in table[0])
    rows = "".join(f"<tr>{''.join(map(_render_cell, row))}</tr>\n" for row in table[1:])
    return (
        f'<section id="{caption.lower()}" aria-label="{caption}" tabindex="0"><table>'
        f"<thead><tr>{header}</tr></thead><tbody>\n{rows}</tbody></table></section>"
    )


def _render_cell(text: str) -> str:
    status = _STATUS_BY_SYMBOL.get(text)
    return f'<td class="{status}">{text}</td>' if status else f"<td>{escape(text)}</td>"
