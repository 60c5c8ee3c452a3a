"""`mwkit report`: finding progress files, rejecting invalid ones, and each output format."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mwkit.cli import main
from mwkit.lab.course_index import LESSON_EXERCISES
from mwkit.progress_file import MAX_EXERCISE_COUNT, MAX_FILE_BYTES

FILE_NAME = "mwkit-progress.json"
PASSED = {"count-once": {"passed": True, "attempt_count": 2, "failed_scenario": "Fixed later"}}
requires_posix = pytest.mark.skipif(
    os.name != "posix", reason="requires POSIX file names and types"
)


@pytest.fixture(autouse=True)
def change_to_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def encode_progress(exercises=PASSED, version=1):
    progress = {"format": "mwkit-progress", "version": version, "exercises": exercises}
    return json.dumps(progress).encode()


def write_progress(path, exercises=PASSED):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(encode_progress(exercises))


def create_failure(scenario, name="count-once"):
    return {name: {"attempt_count": 1, "failed_scenario": scenario}}


def export_rows(*paths):
    assert main(["report", *paths, "--out", "out.csv"]) == 0
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row.pop("learner"): row for row in csv.DictReader(file)}


def test_text_shows_learners_by_exercises_and_commonest_unresolved_failure(capfd):
    for name in ["ada", "bo", "cy"]:
        write_progress(f"class/{name}.json")
    for name, scenario in [("di", "Rare"), ("ed", "Common"), ("flo", "Common")]:
        write_progress(f"class/{name}.json", create_failure(scenario))

    assert main(["report", "class"]) == 0

    output = capfd.readouterr().out
    rows = [line.split() for line in output.splitlines()]
    index = list(LESSON_EXERCISES).index("count-once")
    assert [rows[1][index], *rows[1][-2:]] == ["✓", "1", "ada"]
    assert [rows[4][index], *rows[4][-2:]] == ["✗", "0", "di"]
    assert rows[1].count("·") == len(LESSON_EXERCISES) - 1
    assert [str(index + 1), "count-once", "3", "3", "Common", "(2)"] in rows
    assert "self-reported" in output


def test_csv_has_course_columns_then_custom_ones():
    write_progress("李雷.json", create_failure("Rule", "custom") | PASSED)
    row = export_rows("李雷.json")["李雷"]
    assert list(row) == [*LESSON_EXERCISES, "custom"]
    assert (row["count-once"], row["custom"], row["retry-model"]) == ("passed", "failed", "")
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")


@pytest.mark.parametrize(
    "pattern", ["home/*", "home/*/mwkit-lessons", f"home/*/mwkit-lessons/{FILE_NAME}"]
)
def test_learner_is_named_after_home_directory(pattern):
    for name in ["learner10", "learner2"]:
        write_progress(f"home/{name}/mwkit-lessons/{FILE_NAME}")
    assert list(export_rows(*map(str, sorted(Path().glob(pattern))))) == ["learner2", "learner10"]


def test_lesson_directory_is_one_learner_even_before_first_check():
    Path("ada/.mwkit").mkdir(parents=True)
    write_progress("ada/backup.json")
    [(name, row)] = export_rows("ada").items()
    assert (name, set(row.values())) == ("ada", {""})


def test_downloads_are_named_after_their_files():
    stems = ["Ada L.", "mwkit-progress", "mwkit-progress (1)", "mwkit-progress(2)"]
    for stem in stems:
        write_progress(f"Downloads/{stem}.json")
    assert list(export_rows("Downloads", f"Downloads/../Downloads/{FILE_NAME}")) == stems


def test_learners_with_same_name_keep_separate_rows():
    write_progress("a/ada.json")
    write_progress("b/ada.json", create_failure("Rule"))
    rows = export_rows("a", "b")
    assert [row["count-once"] for row in rows.values()] == ["passed", "failed"]


def test_file_with_byte_order_mark_is_read():
    Path("ada.json").write_bytes(b"\xef\xbb\xbf" + encode_progress())
    assert export_rows("ada.json")["ada"]["count-once"] == "passed"


def test_names_stay_text_in_spreadsheet():
    converted = ["=1+1", "+1", "-1", "@SUM(A1)", "007", "1e5", "TRUE", "march1", "Jan 5"]
    unchanged = ["mario1", "May", "O'Neil, Zoë", "Trueman"]
    for name in converted + unchanged:
        write_progress(f"class/{name}.json", create_failure("Rule", "1-2"))
    rows = export_rows("class")
    assert set(rows) == {f"'{name}" for name in converted} | set(unchanged)
    assert rows["May"]["'1-2"] == "failed"


@requires_posix
def test_control_characters_and_markup_stay_text(capfd):
    write_progress("class/<i>\x1b[2J\nname\udcff.json", create_failure("<script>\x9b\u202e\r"))
    Path("class/<u>\x07.json").touch()

    assert main(["report", "class", "--out", "out.html"]) == 0

    page = Path("out.html").read_text(encoding="utf-8")
    for output in (capfd.readouterr().out, page):
        assert output.replace("\n", "").isprintable()
        assert r"\x1b[2J name\udcff" in output
    assert not re.search("<(i|u|script)>", page)
    assert "&lt;script&gt;" in page
    assert page.count('<td class="failed">✗</td>') == 1


INVALID_CONTENTS = {
    "empty": b"",
    "truncated": encode_progress()[:-5],
    "binary": b"\xff\x00",
    "foreign": b'{"cells": []}',
    "newer": encode_progress(version=2),
    "wrong type": encode_progress({"a": {"passed": "yes"}}),
    "nested": b'{"a": ' + b"[" * 100_000,
    "large": encode_progress() + b" " * MAX_FILE_BYTES,
    "many": encode_progress({f"e{index}": {} for index in range(MAX_EXERCISE_COUNT + 1)}),
    "formula": encode_progress({"a;=1+1": {}}),
}


def test_invalid_files_and_paths_are_named_and_skipped(capfd):
    write_progress("class/ada.json")
    for name, content in INVALID_CONTENTS.items():
        Path(f"class/{name}.json").write_bytes(content)
    Path("empty-home").mkdir()

    assert list(export_rows("missing", "class", "empty-home")) == ["ada"]

    skipped = re.findall(r"^Skipped: .*", capfd.readouterr().out, re.MULTILINE)
    expected = ["missing", *sorted(f"{name}.json" for name in INVALID_CONTENTS), "empty-home"]
    assert all(name in line for name, line in zip(expected, skipped, strict=True))


@requires_posix
def test_links_and_special_files_are_skipped(capfd):
    write_progress(f"ada/mwkit-lessons/{FILE_NAME}")
    names = ["fifo", "file-link", "directory-link", "dangling-link", "directory"]
    for name in names:
        Path(name, "mwkit-lessons").mkdir(parents=True)
    target = Path("ada/mwkit-lessons").resolve()
    os.mkfifo(f"fifo/mwkit-lessons/{FILE_NAME}")
    Path(f"file-link/mwkit-lessons/{FILE_NAME}").symlink_to(target / FILE_NAME)
    Path(f"dangling-link/mwkit-lessons/{FILE_NAME}").symlink_to("missing")
    Path(f"directory/mwkit-lessons/{FILE_NAME}").mkdir()
    Path("directory-link/mwkit-lessons").rmdir()
    Path("directory-link/mwkit-lessons").symlink_to(target)

    assert list(export_rows("ada", *names)) == ["ada"]
    assert re.findall(r"Skipped: ([\w-]+)/", capfd.readouterr().out) == names


def test_no_valid_file_fails_and_writes_nothing(capfd):
    with pytest.raises(SystemExit, match="1"):
        main(["report", "missing.json", "--out", "out.csv"])
    assert "missing.json" in capfd.readouterr().err
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("output_path", "expected_message"),
    [("ada.json", "must end in .csv or .html"), ("missing/out.csv", "does not exist")],
)
def test_invalid_output_path_is_reported(capfd, output_path, expected_message):
    write_progress("ada.json")
    with pytest.raises(SystemExit, match="2"):
        main(["report", "ada.json", "--out", output_path])
    assert expected_message in capfd.readouterr().err


def test_report_does_not_import_langchain():
    write_progress("ada.json")
    program = "import sys, mwkit.cli; mwkit.cli.main(); print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", program, "report", "ada.json", "--out", "out.html"]
    modules = subprocess.run(command, capture_output=True, check=True).stderr.split()
    assert b"mwkit.lab.report" in modules
    assert not [name for name in modules if name.startswith((b"lang", b"jupyter"))]
