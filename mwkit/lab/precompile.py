"""Compile the modules that a lesson imports, which is much faster than compiling every package."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from threading import Thread

_MODULES = "ipykernel.kernelapp, langchain.agents, mwkit.ipython, mwkit.lab.server, nbconvert"


def compile_in_background() -> None:
    """Import `_MODULES` in a child process, unless the last of them already has bytecode."""
    spec = find_spec("nbconvert")
    if spec and spec.cached and not Path(spec.cached).exists():
        # Like an installer, ignore PYTHONDONTWRITEBYTECODE, which many container images set.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-P", "-c", f"import {_MODULES}"]
        options = {"env": environment, "capture_output": True}
        Thread(target=subprocess.run, args=[command], kwargs=options, daemon=True).start()
