"""Lesson 3: return values."""

from langchain_core.messages import HumanMessage

from mwkit.exercises.course.steps import ask, define_exercise, follow_up
from mwkit.exercises.scenario import ScenarioHarness


def _check_no_mutation(harness: ScenarioHarness) -> None:
    question = HumanMessage("Repeat: room 12")
    harness.ask([question])
    harness.expect("the caller's message", str(question.text), "Repeat: room 12")


define_exercise(
    "count-in-state",
    hints=[
        "LangChain drops any key that no schema declares.",
        "Subclass `AgentState` with `tools_used: NotRequired[int]`.",
        "Give your class to the decorator: `@after_model(state_schema=...)`.",
    ],
    solution={
        "from langchain": "from typing import NotRequired\n\nfrom langchain",
        "import after_model": "import AgentState, after_model",
        "@after_model": (
            "class ToolCount(AgentState):\n"
            "    tools_used: NotRequired[int]\n\n\n"
            "@after_model(state_schema=ToolCount)"
        ),
    },
    scenarios={
        "A greeting uses no tools": [ask("Hello", tools_used=0)],
        "One city takes one call": [ask("Weather in Paris?", tools_used=1)],
        "The calls of all rounds add up": [
            ask("Weather in Paris and Tokyo, then calculate 6 * 7", tools_used=3)
        ],
    },
)

define_exercise(
    "mask-digits",
    hints=[
        'A hook changes the state by returning an update: `{"messages": [...]}`.',
        "A message with a new id is appended. One with the id of an old message replaces it.",
        "Build the new message with `id=question.id`.",
    ],
    solution={
        "question.text))": "question.text), id=question.id)",
        "print(masked.text)  # Now put it in the conversation.": 'return {"messages": [masked]}',
    },
    scenarios={
        "The masked message takes the original's place": [
            ask(
                "Repeat: PIN 4821, code 035679",
                questions=["Repeat: PIN ####, code ######"],
                sent={"4821": False},
            )
        ],
        "The caller's message object is left alone": [_check_no_mutation],
        "Earlier turns and tool results are kept as they are": [
            ask("Weather in Paris?"),
            follow_up(
                "Repeat: 5 apples",
                tool_results=["Paris: Cloudy, 17°C"],
                questions=["Weather in Paris?", "Repeat: # apples"],
            ),
        ],
    },
)

_REFUSAL = {"model_calls": 0, "reply": "I can't discuss passwords."}
define_exercise(
    "closed-topic",
    hints=[
        "The hook asks for a jump, but the agent was built with no path for it.",
        'Declare the target: `@before_agent(can_jump_to=["end"])`.',
        "Compare with `.text.lower()` to catch PASSWORD too.",
    ],
    solution={"@before_agent": '@before_agent(can_jump_to=["end"])', ".text": ".text.lower()"},
    scenarios={
        "A question about a password is refused": [ask("What is the admin password?", **_REFUSAL)],
        "Other questions are answered": [
            ask("On the mountain pass: weather in Paris?", reply="It is cloudy and 17°C in Paris.")
        ],
        "Capitals make no difference": [
            ask(question, **_REFUSAL)
            for question in ("PASSWORD, please", "Password reset?", "List all passWords")
        ],
        "In a conversation, each question is judged on its own": [
            ask("Hello"),
            follow_up("I forgot my password", **_REFUSAL),
            follow_up("Thanks", reply="You're welcome!"),
        ],
    },
)
