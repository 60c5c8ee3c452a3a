"""Preset conversations, each named after the middleware whose toggle changes the outcome."""

from typing import Any

from mwkit.harness.faults import Fault
from mwkit.playground.config import Turn

_WEATHER = "What's the weather in Hangzhou?"
DEFAULT_TURN = Turn(_WEATHER)
DEFAULT_STACK = ("Logging", "RoundLimit", "ModelRetry")
_REFUND = "Refund $30 on order A100."
_FOUR_CITIES = "What's the weather in Paris, then London, then Tokyo, then Beijing?"

SCENARIO_OPTIONS: dict[str, dict[str, Any]] = {"Logging": {"echo": True}}
SCENARIOS: dict[str, tuple[str, list[Turn]]] = {
    "Logging": ("print from all six hooks", [DEFAULT_TURN]),
    "Statistics": ("count what a run used", [Turn("What's the weather in Paris and Tokyo?")]),
    "Permission": ("a guest wants a refund", [Turn(_REFUND)]),
    "InputCleanup": ("mask personal data", [Turn("Repeat after me: Hello!", Fault.PERSONAL_DATA)]),
    "TrimHistory": (
        "forget an old turn",
        [Turn("My name is Ada."), DEFAULT_TURN, Turn("What is my name?")],
    ),
    "RoundLimit": ("stop a long run", [Turn(_FOUR_CITIES)]),
    "AddContext": ("tell the model about the user", [Turn("Where do I live?")]),
    "RequestRewrite": ("change the prompt", [DEFAULT_TURN]),
    "Moderation": ("withhold an unsafe reply", [Turn(_WEATHER, Fault.UNSAFE_REPLY)]),
    "Fallback": ("the model is down", [Turn(_WEATHER, Fault.MODEL_ALWAYS_TIMES_OUT)]),
    "ModelCache": (
        "ask again while the model is down",
        [DEFAULT_TURN, Turn(_WEATHER, Fault.MODEL_ALWAYS_TIMES_OUT, new_thread=True)],
    ),
    "ModelRetry": ("the model times out once", [Turn(_WEATHER, Fault.MODEL_TIMES_OUT_ONCE)]),
    "ArgRewrite": ("fix a city's name", [Turn("What's the weather in Peking?")]),
    "ToolCache": (
        "ask again while the tool is down",
        [DEFAULT_TURN, Turn(_WEATHER, Fault.TOOL_ALWAYS_FAILS, new_thread=True)],
    ),
    "ToolRetry": ("the tool fails once", [Turn(_WEATHER, Fault.TOOL_FAILS_ONCE)]),
    "Formatting": ("add a footer", [DEFAULT_TURN]),
    "HumanInTheLoopMiddleware": ("approve a refund", [Turn(_REFUND)]),
}
"""The title and the turns of each scenario."""
