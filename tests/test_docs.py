"""The examples in the docs run and print the documented output, and relative links resolve."""

import re
from pathlib import Path

import pytest

import mwkit
from tests.support.examples import find_examples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LINK_PATTERN = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")


def read_page(page):
    return page.read_text(encoding="utf-8")


def get_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_page(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if find_examples(page)],
    ids=lambda page: page.name,
)
def test_examples_print_documented_output(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for index, (code, expected) in enumerate(find_examples(page)):
        # Compile from a file, so that findings can locate a hook's source.
        path = tmp_path / ("example.py" if index == 0 else f"example_{index}.py")
        path.write_text(code, encoding="utf-8")
        exec(compile(code, path, "exec"), namespace)
        actual = capsys.readouterr().out
        assert actual == expected or not expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for path, anchor in LINK_PATTERN.findall(read_page(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in get_anchors(target)


def test_readme_links_to_every_page():
    listed = {ROOT / path for path, _ in LINK_PATTERN.findall(read_page(PAGES[0]))}
    assert set(PAGES[1:]) <= listed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_mentioned_names_need_only_import_mwkit(page):
    # `dir` omits a submodule that is an attribute only because another test imported it.
    names = re.findall(r"(?<!from )(?<![\w/.-])mwkit\.(\w+)", read_page(page))
    assert set(names) <= set(dir(mwkit))
