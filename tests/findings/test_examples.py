"""The faulty and the fixed program that examples.md has for each code."""

import re
from pathlib import Path

import pytest

import mwkit
from mwkit.findings import RULES
from tests.findings.pasting import paste_example
from tests.findings.support import (
    EXAMPLE_DIFFS,
    VARIANT_DIFFS,
    assert_finding,
    create_namespace,
    execute_source,
    get_example,
    get_findings,
    record_source,
)

DOCS_PAGE = (Path(__file__).parents[2] / "docs" / "findings.md").read_text(encoding="utf-8")
PYTEST_EXAMPLE = re.search(r"```python\n(.*?)```", DOCS_PAGE, re.DOTALL)[1]


def get_transcript(runs):
    """Return the outcome of the last run, and what its models were sent, ignoring whitespace."""
    requests = [
        [step.system_prompt or "", *(message.text for message in step.messages)]
        for step in runs[-1].steps
        if step.hook == "model"
    ]
    return runs[-1].outcome, runs[-1].reply, ["".join("|".join(r).split()) for r in requests]


def test_every_code_is_documented_and_has_an_example():
    documented = re.findall(r"^\| `(\w+-[\w-]+)` \|", DOCS_PAGE, re.MULTILINE)
    assert sorted(documented) == sorted(EXAMPLE_DIFFS) == sorted(RULES)


@pytest.mark.parametrize("code", RULES)
def test_mistake_is_found_and_its_pasted_fix_acts_like_the_reference(code, tmp_path):
    faulty = get_example(code, fixed=False)
    runs = record_source(faulty)
    finding = assert_finding(runs[-1], code, runs[-1].findings[0].middleware)
    assert str(finding) in str(runs[-1])
    runs.save(tmp_path / "runs.json")
    assert mwkit.load(tmp_path / "runs.json")[-1].findings == [finding]

    reference = record_source(get_example(code, fixed=True))
    pasted = record_source(paste_example(faulty, finding))
    assert not any(get_findings(run) for run in [*reference, *pasted])
    assert pasted[-1].outcome == ("paused" if code == "swallowed-interrupt" else "answered")
    assert get_transcript(pasted) == get_transcript(reference)


@pytest.mark.parametrize(
    ("code", "word"), [("redacted-after-streaming", "4417"), ("leaked-inner-stream", "SAFE")]
)
def test_pasted_fix_keeps_the_text_out_of_the_stream(code, word):
    def read_stream(program):
        chunks = execute_source(program, create_namespace())["chunks"]
        return "".join(chunk.text for chunk, _ in chunks)

    faulty = get_example(code, fixed=False)
    assert word in read_stream(faulty)
    text = read_stream(paste_example(faulty, record_source(faulty)[-1].findings[0]))
    assert text and word not in text


@pytest.mark.parametrize("heading", VARIANT_DIFFS)
def test_variant_is_found_and_its_fixed_form_is_not(heading):
    findings = get_findings(record_source(get_example(heading, fixed=False))[-1])
    assert [f"{finding.code} {finding.middleware}" for finding in findings] == [heading]
    runs = record_source(get_example(heading, fixed=True))
    assert runs[-1].outcome in ("answered", "paused")
    assert not any(map(get_findings, runs))


def test_pytest_example_passes_and_fails_as_documented():
    execute_source(PYTEST_EXAMPLE, {}, "test_one_round.py")["test_one_round"]()
    faulty = PYTEST_EXAMPLE.replace('can_jump_to=["end"]', "")
    with pytest.raises(AssertionError) as failure:
        execute_source(faulty, {}, "test_one_round.py")["test_one_round"]()
    assert f"```text\n{failure.value}\n```" in DOCS_PAGE
