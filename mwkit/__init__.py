"""See, toggle and learn LangChain agent middleware.

Importing mwkit wraps LangChain's `create_agent`, so that the agents built afterwards can be
recorded. Public names are imported on first use, to keep the import time low.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wrapt import register_post_import_hook

if TYPE_CHECKING:
    from mwkit import middlewares as middlewares
    from mwkit import models as models
    from mwkit import tools as tools
    from mwkit.api import compare as compare
    from mwkit.api import replay as replay
    from mwkit.api import watch as watch
    from mwkit.exercises import Exercise as Exercise
    from mwkit.exercises import exercise as exercise
    from mwkit.exercises.prediction import predict as predict
    from mwkit.harness.faults import inject_fault as inject_fault
    from mwkit.instrumentation import disable_hooks as disable_hooks
    from mwkit.instrumentation import get_agent_arguments as get_agent_arguments
    from mwkit.ipython import Timeline as Timeline
    from mwkit.lab.progress import progress as progress
    from mwkit.models import ScriptedModel as ScriptedModel
    from mwkit.models import chat_model as chat_model
    from mwkit.playground.widget import Playground as Playground
    from mwkit.replaying.errors import ReplayMissError as ReplayMissError
    from mwkit.run import Run as Run
    from mwkit.run import Runs as Runs
    from mwkit.run import load as load

_MODULE_BY_NAME = {
    "Exercise": "mwkit.exercises",
    "Playground": "mwkit.playground.widget",
    "ReplayMissError": "mwkit.replaying.errors",
    "Run": "mwkit.run",
    "Runs": "mwkit.run",
    "ScriptedModel": "mwkit.models",
    "Timeline": "mwkit.ipython",
    "chat_model": "mwkit.models",
    "compare": "mwkit.api",
    "disable_hooks": "mwkit.instrumentation",
    "exercise": "mwkit.exercises",
    "get_agent_arguments": "mwkit.instrumentation",
    "inject_fault": "mwkit.harness.faults",
    "load": "mwkit.run",
    "load_ipython_extension": "mwkit.ipython",
    "predict": "mwkit.exercises.prediction",
    "progress": "mwkit.lab.progress",
    "replay": "mwkit.api",
    "unload_ipython_extension": "mwkit.ipython",
    "watch": "mwkit.api",
}
_SUBMODULES = ("instrumentation", "middlewares", "models", "tools")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"mwkit.{name}")
    if name in _MODULE_BY_NAME:
        return getattr(import_module(_MODULE_BY_NAME[name]), name)
    raise AttributeError(f"module 'mwkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_MODULE_BY_NAME, *_SUBMODULES]


# The hook runs immediately if `langchain.agents` is already imported.
register_post_import_hook(lambda _: import_module("mwkit.instrumentation"), "langchain.agents")
