"""`%load_ext mwkit`, in a real kernel."""

import nbformat
import pytest
from nbclient import NotebookClient

from mwkit.views.widgets import VIEW_MIME_TYPE

MAX_RUNS_PER_CELL, MAX_WIDGETS = 3, 4
SETUP_CELL = f"""
%load_ext mwkit
import threading, time, ipywidgets, mwkit
from langchain.agents import create_agent
from langchain.agents.middleware import after_model, wrap_model_call
import mwkit.ipython
mwkit.ipython.MAX_RUNS_PER_CELL, mwkit.ipython.MAX_WIDGETS = {MAX_RUNS_PER_CELL}, {MAX_WIDGETS}
agent = create_agent(mwkit.chat_model())
def invoke_agent(text): agent.invoke({{"messages": text}})
"""
CELLS = {
    "two runs": "invoke_agent('one'); invoke_agent('two')",
    "awaited": "_ = await agent.ainvoke({'messages': 'awaited'})",
    "thread": "t = threading.Thread(target=invoke_agent, args=['threaded']); t.start(); t.join()",
    "nested": "get_ipython().run_cell('pass'); get_ipython().run_cell(' '); invoke_agent('after')",
    "no run": "print('quiet')",
    "cell result": "with mwkit.watch() as runs: invoke_agent('once')\nruns[0]",
    "private": "with mwkit.watch(private=True): invoke_agent('hidden')",
    "stream started": """
stream = agent.stream({'messages': 'late'}, stream_mode='values')
_ = next(stream)""",
    "stream ended": "_ = list(stream)",
    "failure": """
@wrap_model_call
def omit_return(request, handler): handler(request)
create_agent(mwkit.chat_model(), middleware=[omit_return]).invoke({"messages": "Hello"})""",
    "slow": """
@wrap_model_call
def mutate_message(request, handler):
    request.messages[0].content = "edited"
    return handler(request)
@after_model
def delay_run(state, runtime): time.sleep(1)
stack = [mutate_message, delay_run]
_ = create_agent(mwkit.chat_model(), middleware=stack).invoke({"messages": "Hello"})""",
    "credential": """
with mwkit.watch() as secret_runs:
    invoke_agent('try q7Zp2kLm9xTb4w'); invoke_agent('API_KEY=q7Zp2kLm9xTb4w')""",
    "timeline": "print(mwkit.Timeline(secret_runs))",
    "reloaded": "%reload_ext mwkit\ninvoke_agent('reloaded')",
    "many runs": f"for n in range({MAX_RUNS_PER_CELL + 5}): invoke_agent(f'run {{n}}')",
    "old": "invoke_agent('old')",
    **{f"later {number}": "invoke_agent('later')" for number in range(MAX_WIDGETS)},
    "widgets": """
instances = ipywidgets.widgets.widget._instances.values()
print(sum(type(widget).__name__ == 'TimelineWidget' for widget in instances))""",
    "unloaded": "%unload_ext mwkit\ninvoke_agent('unloaded')",
}


@pytest.fixture(scope="module")
def outputs():
    cells = [nbformat.v4.new_code_cell(source) for source in (SETUP_CELL, *CELLS.values())]
    NotebookClient(nbformat.v4.new_notebook(cells=cells), allow_errors=True).execute()
    return {name: cell.outputs for name, cell in zip(CELLS, cells[1:], strict=True)}


def get_timeline_texts(cell):
    return [output.data["text/plain"] for output in cell if "text/plain" in output.get("data", {})]


def test_a_cell_gets_one_timeline_for_all_its_runs(outputs):
    [text] = get_timeline_texts(outputs["two runs"])
    assert 0 == text.index('Run "one"') < text.index('Run "two"')


@pytest.mark.parametrize(
    ("cell", "question"),
    [
        ("awaited", "awaited"),
        ("thread", "threaded"),
        ("nested", "after"),
        ("cell result", "once"),
        ("reloaded", "reloaded"),
    ],
)
def test_run_is_displayed_exactly_once(outputs, cell, question):
    [text] = get_timeline_texts(outputs[cell])
    assert text.count(f'Run "{question}"') == 1


@pytest.mark.parametrize("cell", ["no run", "private", "unloaded"])
def test_cell_without_a_public_run_has_no_timeline(outputs, cell):
    assert get_timeline_texts(outputs[cell]) == []


def test_stream_is_displayed_again_in_the_cell_that_finishes_it(outputs):
    assert get_timeline_texts(outputs["stream started"])[0].endswith("has not finished")
    assert "The run answered" in get_timeline_texts(outputs["stream ended"])[0]


def test_failed_cell_has_both_the_exception_and_the_finding(outputs):
    assert [output.ename for output in outputs["failure"] if "ename" in output] == [
        "AttributeError"
    ]
    assert "bad-wrap-return" in get_timeline_texts(outputs["failure"])[0]


def test_live_timeline_of_a_slow_run_is_replaced_by_the_final_one(outputs):
    live_output, final_output = outputs["slow"]
    assert live_output.data == {}
    assert "⚠" in final_output.data["text/plain"]


def test_credential_that_one_run_reveals_is_redacted_in_the_others(outputs):
    for text in (*get_timeline_texts(outputs["credential"]), outputs["timeline"][0].text):
        assert 'Run "try [secret' in text
        assert "q7Zp2kLm9xTb4w" not in text


def test_memory_is_bounded_and_old_timelines_become_text(outputs):
    assert get_timeline_texts(outputs["many runs"])[0].count("Run ") == MAX_RUNS_PER_CELL
    assert any(
        f"last {MAX_RUNS_PER_CELL} of" in output.get("text", "") for output in outputs["many runs"]
    )
    assert get_timeline_texts(outputs["old"])[0].startswith('Run "old"')
    assert VIEW_MIME_TYPE not in outputs["old"][-1].data
    assert VIEW_MIME_TYPE in outputs["later 0"][-1].data
    # The additional widget is the one that a cell displayed as its result.
    assert int(outputs["widgets"][0].text) == MAX_WIDGETS + 1
