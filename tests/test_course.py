"""The structure of the lessons. nbval compares their outputs."""

import copy
import re
import subprocess
import sys

import langchain.agents.middleware as built_ins
import nbformat
import pytest
from nbclient import NotebookClient
from nbformat import v4

from mwkit.exercises import EXERCISES
from mwkit.lab.course_index import LESSON_EXERCISES
from scripts.refresh_notebooks import LESSON_DIRECTORY
from tests.support.provider import start_provider_server

NOTEBOOKS = {
    path.name: nbformat.read(path, as_version=4)
    for path in sorted(LESSON_DIRECTORY.glob("*.ipynb"))
}
START_PAGE, *LESSONS = NOTEBOOKS
PROVIDER_ONLY_MIDDLEWARES = {"ProviderToolSearchMiddleware"}
SCRIPTED_LESSONS = {"07a_built_ins_limits.ipynb", "07c_built_ins_tools.ipynb", "11_replay.ipynb"}


def get_sources(cell_type, *names):
    cells = (cell for name in names for cell in NOTEBOOKS[name].cells)
    return [cell.source for cell in cells if cell.cell_type == cell_type]


def get_example_code(*names):
    return "\n".join(code for code in get_sources("code", *names) if "mwkit.exercise(" not in code)


def get_links(name):
    return re.findall(r"\]\(([^)]+)\)", "\n".join(get_sources("markdown", name)))


def get_output_text(cell):
    return "".join(
        output.get("text") or output.get("data", {}).get("text/plain", "")
        for output in cell.outputs
    )


def get_defined_names(source):
    return set(re.findall(r"(?m)^(?:def |class |(?=\w+ = ))(\w+)", source))


def test_start_page_links_every_lesson_and_each_lesson_links_the_next():
    assert set(get_links(START_PAGE)) == set(LESSONS)
    for name, next_name in zip(LESSONS, [*LESSONS[1:], START_PAGE], strict=True):
        assert next_name in get_links(name)
        assert set(get_links(name)) <= set(NOTEBOOKS)


@pytest.mark.parametrize("name", LESSONS)
def test_lesson_has_a_prediction_a_modification_and_an_exercise(name):
    text = "\n".join(get_sources("markdown", name))
    assert all(marker in text for marker in ("**Predict:**", "**Modify:**", "### Exercise"))


@pytest.mark.parametrize("name", LESSONS)
def test_prediction_is_followed_by_an_empty_input_and_a_collapsed_answer(name):
    cells = NOTEBOOKS[name].cells
    for question, code, answer in zip(cells, cells[1:], cells[2:], strict=False):
        if "**Predict:**" in question.source:
            assert re.search(r"mwkit\.predict\(.*\.\.\.", code.source), question.source
            assert answer.source.startswith("<details>"), question.source


def test_docs_list_every_exercise():
    page = (LESSON_DIRECTORY.parent / "docs" / "exercises.md").read_text(encoding="utf-8")
    assert [name for name in EXERCISES if f"`{name}`" not in page] == []


@pytest.mark.parametrize("name", LESSONS)
def test_exercise_cell_imports_mwkit(name):
    cells = [code for code in get_sources("code", name) if "mwkit.exercise(" in code]
    assert [code for code in cells if "import mwkit" not in code.splitlines()] == []


@pytest.mark.parametrize("exercise", EXERCISES.values(), ids=EXERCISES)
def test_solution_redefines_no_name_of_its_lesson(exercise):
    lesson_names = get_defined_names(get_example_code(LESSON_EXERCISES[exercise.name].lesson))
    assert lesson_names
    assert not lesson_names & get_defined_names(exercise.solution_source.text)


@pytest.mark.parametrize("name", LESSONS)
def test_stored_outputs_have_no_error_or_warning(name):
    for cell in NOTEBOOKS[name].cells:
        for output in cell.get("outputs", []):
            assert output.output_type != "error" and output.get("name") != "stderr", output


def test_first_lesson_prints_its_documented_counts_and_ends_in_a_playground():
    cells = NOTEBOOKS["01_lifecycle.ipynb"].cells
    texts = [get_output_text(cell) for cell in cells if cell.cell_type == "code"]
    counts = [matches for text in texts if (matches := re.findall(r"messages: (\d)", text))]
    assert counts[:2] == [["1", "3", "4"], ["1", "2"]]
    assert cells[-1].source.startswith("mwkit.Playground(")


def test_lessons_run_every_built_in_that_works_offline():
    names = {
        name
        for name, value in vars(built_ins).items()
        if isinstance(value, type) and built_ins.AgentMiddleware in value.__mro__[1:]
    }
    code = get_example_code(*LESSONS)
    assert {name for name in names if f"{name}(" not in code} == PROVIDER_ONLY_MIDDLEWARES


def test_pytest_example_of_replay_lesson_passes_only_with_the_fix(tmp_path):
    name = "11_replay.ipynb"
    [example] = re.findall(r"(?s)```python\n(.*?)```", "\n".join(get_sources("markdown", name)))
    recording, *cells = get_sources("code", name)
    [fix] = [code for code in cells if "def try_once" in code]
    setup = [
        recording.replace("%load_ext mwkit", ""),
        "path.copy_into(Path(__file__).parent)",
        "recorded = mwkit.load(path)[0]",
    ]
    for stem, code in {"fixed": fix, "unfixed": fix.replace("[try_once]", "[try_twice]")}.items():
        source = "\n".join([*setup, code, example])
        (tmp_path / f"test_{stem}.py").write_text(source, encoding="utf-8")

    command = [sys.executable, "-m", "pytest", "-p", "pytest_mwkit", "--disable-plugin-autoload"]
    process = subprocess.run([*command, "-rfp"], cwd=tmp_path, capture_output=True)

    assert b"PASSED test_fixed.py" in process.stdout, process.stdout
    assert b"FAILED test_unfixed.py" in process.stdout
    assert b"assert 'success' == 'error'" in process.stdout


@pytest.mark.parametrize("name", LESSONS)
def test_only_scripted_lessons_ignore_the_configured_model(name):
    assert ("chat_model()" not in "".join(get_sources("code", name))) is (name in SCRIPTED_LESSONS)


def test_lessons_run_with_a_provider_client_and_checks_stay_scripted(monkeypatch, tmp_path):
    # One kernel, because imports take most of a lesson's time. nbval runs each in its own.
    client = NotebookClient(v4.new_notebook(), timeout=120)
    with start_provider_server() as server:
        for variable, value in server.get_environment("deepseek").items():
            monkeypatch.setenv(variable, value)
        with client.setup_kernel(cwd=tmp_path):
            for name in sorted(set(LESSONS) - SCRIPTED_LESSONS):
                server.requests.clear()
                for stored_cell in [v4.new_code_cell("%reset -f"), *NOTEBOOKS[name].cells]:
                    client.nb.cells.append(cell := copy.deepcopy(stored_cell))
                    client.execute_cell(cell, len(client.nb.cells) - 1)
                    if cell.cell_type == "code" and "mwkit.exercise(" in cell.source:
                        assert get_output_text(cell) == get_output_text(stored_cell)
                assert server.requests, name
