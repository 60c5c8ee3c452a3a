"""Checks record their results in a lesson directory, and `mwkit.progress()` shows them."""

import subprocess
import sys
from hashlib import sha256

import pytest

import mwkit
from mwkit.exercises import EXERCISES
from mwkit.lab.lessons import find_last_lesson, sync_lessons
from mwkit.progress_file import PROGRESS_FILE_NAME, ExerciseRecord, read_progress, update_progress

FIRST_LESSON = "01_lifecycle.ipynb"
count_once = mwkit.exercise("count-once")


@pytest.fixture
def directory(tmp_path, monkeypatch):
    sync_lessons(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    return tmp_path


def check_as_learner(exercise, answer):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.delenv("PYTEST_CURRENT_TEST")
        return exercise.check(answer)


def test_pass_survives_a_failed_check_and_a_lesson_update(directory):
    check_as_learner(count_once, count_once.create_solution())
    check_as_learner(count_once, count_once.starter_source.evaluate())
    assert read_progress(directory / PROGRESS_FILE_NAME).exercises["count-once"].passed
    check_as_learner(count_once, count_once.create_solution())
    sync_lessons(directory)

    progress = read_progress(directory / PROGRESS_FILE_NAME)
    scenario = "A question that needs a tool prints one line"
    assert progress.exercises["count-once"] == ExerciseRecord(
        "01_lifecycle.ipynb", True, 3, scenario
    )
    assert list(progress.exercises) == list(EXERCISES)
    assert progress.last_lesson == "01_lifecycle.ipynb"


def test_directory_of_first_release_keeps_its_work_and_gains_progress(tmp_path, monkeypatch):
    # That release wrote the lessons and the SHA-256 digest of each, and no progress file.
    (tmp_path / ".mwkit").mkdir()
    edited, unedited = tmp_path / "02_classes.ipynb", tmp_path / "03_return_values.ipynb"
    with (tmp_path / ".mwkit/delivered").open("w") as manifest:
        for path in (edited, unedited):
            path.write_text(f"Released {path.name}")
            print(sha256(path.read_bytes()).hexdigest(), file=manifest)
    edited.write_text("Edited")
    monkeypatch.chdir(tmp_path)

    assert check_as_learner(count_once, count_once.create_solution())
    notices = sync_lessons(tmp_path)

    assert notices == ["Kept your 02_classes.ipynb. Its new version is 02_classes-updated.ipynb."]
    assert edited.read_text() == "Edited"
    assert b"# 3. Return values" in unedited.read_bytes()
    assert "✓ count-once" in str(mwkit.progress())
    (tmp_path / PROGRESS_FILE_NAME).unlink()
    assert find_last_lesson(tmp_path).name == edited.name


def test_check_in_a_test_or_another_directory_writes_nothing(directory, monkeypatch):
    count_once.check([])
    (directory / "project").mkdir()
    monkeypatch.chdir(directory / "project")
    check_as_learner(count_once, [])

    assert list(directory.rglob(PROGRESS_FILE_NAME)) == []


@pytest.mark.usefixtures("isolate_exercises")
def test_instructor_exercise_is_recorded_with_its_notebook(directory, monkeypatch):
    notebook = directory / "week 2" / "extra.ipynb"
    notebook.parent.mkdir()
    notebook.touch()
    monkeypatch.chdir(notebook.parent)
    monkeypatch.setenv("JPY_SESSION_NAME", str(notebook))
    exercise = mwkit.Exercise("extra", task="", starter="[]", hints=[], solution="[]")
    exercise.scenario("It differs")(lambda harness: harness.expect("the value", 1, 2))

    check_as_learner(exercise, [])

    expected = ExerciseRecord("week 2/extra.ipynb", False, 1, "It differs")
    assert read_progress(directory / PROGRESS_FILE_NAME).exercises["extra"] == expected
    page = mwkit.progress()._repr_html_()
    assert '<a href="extra.ipynb#Exercise:-extra">✗ extra</a>' in page
    assert 'Next: <a href="../01_lifecycle.ipynb#Exercise:-count-once">' in page


@pytest.mark.parametrize(
    ("notebook", "expected"),
    [("02_classes.ipynb", "02_classes.ipynb"), (__file__, FIRST_LESSON)],
    ids=["inside", "outside"],
)
def test_last_lesson_is_the_current_notebook_only_inside_the_directory(
    directory, monkeypatch, notebook, expected
):
    monkeypatch.setenv("JPY_SESSION_NAME", str(directory / notebook))

    check_as_learner(count_once, None)

    progress = read_progress(directory / PROGRESS_FILE_NAME)
    assert progress.last_lesson == expected
    assert progress.exercises["count-once"].lesson == FIRST_LESSON


def test_lock_failure_warns_and_returns_the_result(directory, capsys):
    (directory / ".mwkit/progress.lock").mkdir()

    assert not check_as_learner(count_once, None)
    assert "not saved in your progress" in capsys.readouterr().err


def test_write_failure_warns_and_returns_the_result(directory, capsys):
    (directory / PROGRESS_FILE_NAME).write_text('{"format": "mwkit-progress", "version": 1}')
    (directory / PROGRESS_FILE_NAME).chmod(0o444)

    assert check_as_learner(count_once, count_once.create_solution())
    assert "not saved in your progress" in capsys.readouterr().err


def test_progress_shows_each_status_and_the_next_exercise(directory):
    check_as_learner(count_once, count_once.create_solution())
    check_as_learner(mwkit.exercise("count-rounds"), None)

    text = str(mwkit.progress())

    assert text.startswith(f"1 of {len(EXERCISES)} exercises passed. Next: announce-tools")
    assert "✓ count-once  · announce-tools" in text
    assert "· two-of-a-kind  ✗ count-rounds" in text


def test_lesson_name_in_the_progress_file_stays_text(directory):
    with update_progress(directory) as progress:
        progress.exercises["extra"] = ExerciseRecord("javascript:alert(1)<img src=x>\x1b[2J")

    assert "· extra" in str(mwkit.progress())
    assert "\x1b" not in str(mwkit.progress())
    assert "<img" not in mwkit.progress()._repr_html_()
    assert 'href="javascript:' not in mwkit.progress()._repr_html_()


def test_progress_names_an_invalid_file(directory):
    (directory / PROGRESS_FILE_NAME).write_text("{")

    assert "is not a valid progress file" in str(mwkit.progress())


def test_progress_does_not_import_langchain():
    code = "import sys, mwkit; mwkit.progress(); print('langchain_core' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
