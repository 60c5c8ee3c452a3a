"""The Python examples of a Markdown page."""

import re
from pathlib import Path

EXAMPLE_PATTERN = re.compile(
    r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE
)


def find_examples(page: Path) -> list[tuple[str, str]]:
    """Return the code of each `python` block, with the `text` block after it or else ""."""
    return EXAMPLE_PATTERN.findall(page.read_text(encoding="utf-8"))
