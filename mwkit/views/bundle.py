"""Combine the browser's source files into one module, without a bundler or the network.

The files may use only `import { name } from` and `export function`, `class` or `const`.
"""

import re
from functools import cache
from pathlib import Path

STATIC_DIRECTORY = Path(__file__).parent / "static"

_IMPORT = re.compile(r'^import (?P<names>\{[^}]*\}) from "(?P<path>[^"]+)"', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:function|class|const) (?P<name>\w+))", re.MULTILINE)


@cache
def build_script(entry: Path) -> str:
    """Return the ES module `entry`, preceded by each file that it imports, in its own scope."""
    definitions: dict[Path, str] = {}

    def link_imports(importer: Path) -> str:
        def link_import(match: re.Match[str]) -> str:
            path = (importer.parent / match["path"]).resolve()
            if path not in definitions:
                source = link_imports(path)
                exports = ", ".join(export["name"] for export in _EXPORT.finditer(source))
                definitions[path] = f"{_EXPORT.sub(r'\1', source)}return {{ {exports} }};"
            return f"const {match['names']} = modules[{list(definitions).index(path)}]"

        return _IMPORT.sub(link_import, importer.read_text(encoding="utf-8"))

    entry_source = link_imports(entry)
    modules = (f"modules.push((() => {{\n{body}\n}})());" for body in definitions.values())
    return "\n".join(["const modules = [];", *modules, entry_source])


@cache
def build_styles(*extra_paths: Path) -> str:
    """Return the viewer's style sheets, followed by those at `extra_paths`."""
    paths = [*sorted(STATIC_DIRECTORY.glob("*.css")), *extra_paths]
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)
