"""Lesson 4: wrapping the model."""

from mwkit.exercises.course.steps import Step, ask, define_exercise, follow_up
from mwkit.exercises.mismatch import MismatchError
from mwkit.exercises.scenario import ScenarioHarness
from mwkit.models import call


def _expect_name(name: str, first_question: str, *questions: str) -> list[Step]:
    last_step = follow_up("Who am I?", reply=f"Your name is {name}.")
    return [ask(first_question), *map(follow_up, questions), last_step]


def _check_existing_prompt(harness: ScenarioHarness) -> None:
    for agent_prompt in ("Talk like a pirate.", "Answer in French."):
        run = harness.ask("Weather in Paris?", system_prompt=agent_prompt)
        harness.expect("calls of the model", len(run.requests), 2)
        for prompt in (request.system_prompt for request in run.requests):
            if prompt.count(agent_prompt) != 1 or prompt.count("Use Fahrenheit.") != 1:
                expected = f"both {agent_prompt!r} and 'Use Fahrenheit.'"
                raise MismatchError("the prompt that the model got", expected, repr(prompt))


def _check_missing_prompt(harness: ScenarioHarness) -> None:
    prompts = [request.system_prompt.strip() for request in harness.ask("Hello").requests]
    harness.expect("the prompt of each model call", prompts, ["Use Fahrenheit."])


# An earlier check may have filled the cache, so no scenario expects a cache miss.
define_exercise(
    "cache-key",
    hints=[
        "The reply depends on every message in `request.messages`, not only on the last.",
        "A tuple can be a key. Use the messages' text: their ids differ on every run.",
        "The system prompt is not among the messages. It is `request.system_prompt`.",
    ],
    solution={
        "request.messages[-1].text": (
            "(request.system_prompt, *((m.type, m.text) for m in request.messages))"
        )
    },
    scenarios={
        "A repeated question does not reach the model": [
            ask("Thanks"),
            ask("Thanks", model_calls=0, reply="You're welcome!"),
        ],
        "Two users who ask the same thing get their own answers": [
            *_expect_name("Ada", "Hello", "My name is Ada.", "Thanks"),
            *_expect_name("Bo", "Hello", "My name is Bo.", "Thanks"),
        ],
        "Every message counts, and so does their order": [
            *_expect_name("Di", "My name is Cy.", "My name is Di."),
            *_expect_name("Cy", "My name is Di.", "My name is Cy."),
            ask("Weather in Paris?", reply="It is cloudy and 17°C in Paris."),
        ],
        "Another system prompt gets another answer": [
            ask("Thanks", system_prompt="Answer in English."),
            ask("Thanks", system_prompt="Answer in French.", reply="De rien !"),
        ],
    },
)

_TIMEOUT = TimeoutError("slow")
_FLAKY_SCRIPT = [*[_TIMEOUT] * 2, call("get_weather", city="Paris"), *[_TIMEOUT] * 2, "Here I am."]
define_exercise(
    "retry-model",
    hints=[
        "Each `handler(request)` is one attempt. Put it in a loop, inside `try`.",
        "Catch only `TimeoutError`, and `return` as soon as an attempt works.",
        "Loop twice, then make the third attempt outside the `try`, so that its error gets out.",
    ],
    solution={
        "return handler(request)": (
            "for _ in range(2):\n"
            "        try:\n"
            "            return handler(request)\n"
            "        except TimeoutError:\n"
            "            continue\n"
            "    return handler(request)"
        )
    },
    scenarios={
        "A healthy model is called once": [ask("Hello", model_calls=1)],
        "Two timeouts are survived, in every round": [
            ask("Weather in Paris?", script=_FLAKY_SCRIPT, reply="Here I am.")
        ],
        "The third timeout gets out": [
            ask("Hello", script=[_TIMEOUT] * 6, model_calls=3, error="TimeoutError")
        ],
        "Another error gets out at once": [
            ask(
                "Hello",
                script=[PermissionError("wrong key")],
                model_calls=1,
                error="PermissionError",
            ),
            ask(
                "Hello",
                script=[_TIMEOUT, ValueError("too long")],
                model_calls=2,
                error="ValueError",
            ),
        ],
    },
)

define_exercise(
    "keep-the-prompt",
    hints=[
        "`override` replaces. The prompt so far is in `request.system_prompt`.",
        "`request.system_prompt` is None when the agent has no prompt.",
    ],
    solution={'"Use Fahrenheit."': "f\"{request.system_prompt or ''} Use Fahrenheit.\".strip()"},
    scenarios={
        "The agent's own prompt is kept, and the instruction added once": [_check_existing_prompt],
        "An agent with no prompt gets the instruction alone": [_check_missing_prompt],
    },
)
