"""Background compilation of the modules that a lesson imports."""

import importlib
import threading

from mwkit.lab import precompile


def test_modules_are_compiled_once_even_if_bytecode_writing_is_disabled(tmp_path, monkeypatch):
    marker = tmp_path / "import_count"
    source = f"with open({str(marker)!r}, 'a') as file: file.write('1')"
    (tmp_path / "example.py").write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(precompile, "_MODULES", "example")
    monkeypatch.setattr(precompile, "find_spec", lambda _: importlib.util.find_spec("example"))

    for _ in range(2):
        existing_threads = set(threading.enumerate())
        precompile.compile_in_background()
        for thread in set(threading.enumerate()) - existing_threads:
            thread.join()

    assert list(tmp_path.glob("__pycache__/example.*.pyc"))
    assert marker.read_text(encoding="utf-8") == "1"
