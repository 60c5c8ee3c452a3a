"""No false positives: built-ins, demos and a deep agent, used as intended."""

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents import middleware as m
from langchain.messages import AIMessage, HumanMessage
from langchain_core.decisions import BaseDecisionModel, ClassifierResponse
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

import mwkit
from mwkit import ScriptedModel, tools
from mwkit.middlewares import DEMOS
from mwkit.models import call
from mwkit.trace import iter_traces
from tests.findings.support import PARIS, ROME, HookRunner, assert_no_findings

pytestmark = pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning")

TOOLS = [tools.get_weather, tools.calculate, tools.lookup_order, tools.refund, tools.send_email]
ROUNDS = [[PARIS, ROME], PARIS, "Write to ann@example.com."]
TODO = call("write_todos", todos=[{"content": "Look", "status": "pending"}])
FAILING_CALL = call("calculate", expression="1/0")


class ScriptedDecisionModel(BaseDecisionModel):
    model: str = "decider"
    answer: dict

    @property
    def _provider(self):
        return "test"

    def _classify(self, state, questions):
        answers = dict.fromkeys(questions, self.answer)
        return ClassifierResponse.model_validate({"model": self.model, "answers": answers})


class Weather(BaseModel):
    sunny: bool


def create_model(*script):
    return ScriptedModel(script, repeat=True)


def create_built_ins(directory):
    """Return each built-in middleware with a model script that triggers it."""
    everywhere = {"apply_to_output": True, "apply_to_tool_results": True}
    route = {"type": "choice", "choice": "a", "probabilities": {"a": 1}, "confidence": 1}
    choices = {"a": m.ModelChoice(model=create_model(*ROUNDS), criteria="All")}
    selection = call("ToolSelectionResponse", tools=["get_weather"])
    risky = ScriptedDecisionModel(answer={"type": "noul", "noul": 1})
    return [
        (m.AutoModeMiddleware(tools=["get_weather"], classifier=risky), ROUNDS),
        (m.ContextEditingMiddleware(edits=[m.ClearToolUsesEdit(trigger=1, keep=1)]), ROUNDS),
        (
            m.FilesystemFileSearchMiddleware(root_path=str(directory)),
            [call("glob_search", pattern="*"), "None."],
        ),
        (m.HumanInTheLoopMiddleware({"refund": True}), ROUNDS),
        (m.LLMToolEmulator(model=create_model("Rain.")), ROUNDS),
        (m.LLMToolSelectorMiddleware(model=create_model(selection)), ROUNDS),
        (m.ModelCallLimitMiddleware(run_limit=1), ROUNDS),
        (m.ModelFallbackMiddleware(create_model(*ROUNDS)), [TimeoutError]),
        (m.ModelRefusalMiddleware(), ROUNDS),
        (m.ModelRetryMiddleware(initial_delay=0), [TimeoutError, PARIS, *[TimeoutError] * 3]),
        (
            m.ModelRouterMiddleware(
                choices=choices,
                instructions="Pick.",
                classifier=ScriptedDecisionModel(answer=route),
            ),
            ROUNDS,
        ),
        (m.PIIMiddleware("email", **everywhere), ROUNDS),
        (m.PIIMiddleware("city", detector="Paris", strategy="hash", **everywhere), ROUNDS),
        (m.ShellToolMiddleware(directory), [call("shell", command="echo hi"), "Done."]),
        (
            m.SummarizationMiddleware(
                create_model("Summary."), trigger=("messages", 4), keep=("messages", 2)
            ),
            ROUNDS,
        ),
        (m.TodoListMiddleware(), [TODO, [TODO, TODO], "Done."]),
        (m.ToolCallLimitMiddleware(run_limit=1), ROUNDS),
        (m.ToolCallLimitMiddleware(run_limit=1, exit_behavior="end"), ROUNDS),
        (m.ToolErrorMiddleware(lambda error, request: "It failed."), [FAILING_CALL, "Sorry."]),
        (m.ToolRetryMiddleware(initial_delay=0), [FAILING_CALL, "Sorry."]),
        (
            m.ToolSearchMiddleware(searchable_tools=["get_weather"]),
            [call("tool_search", query="weather"), *ROUNDS],
        ),
    ]


@pytest.fixture(params=["sync", "async messages"])
def run_agent(request):
    mode, _, stream = request.param.partition(" ")
    runner = HookRunner(mode=mode)
    runner.namespace["THREAD"]["recursion_limit"] = 500

    def run_agent(agent, agent_input="I am bob@example.com. What's the weather in Paris and Rome?"):
        if isinstance(agent_input, str):
            agent_input = {
                "messages": [HumanMessage("Hi"), AIMessage("Hello"), HumanMessage(agent_input)]
            }
        return runner.run_agent(agent, agent_input, stream or None)

    return run_agent


def build_agent(model, stack, **options):
    return create_agent(model, TOOLS, middleware=stack, system_prompt="Be kind.", **options)


def test_built_ins_have_no_finding(run_agent, tmp_path):
    for middleware, script in create_built_ins(tmp_path):
        assert_no_findings(run_agent(build_agent(create_model(*script), [middleware])))


def test_every_built_in_that_runs_offline_is_covered(tmp_path):
    covered = {type(middleware).__name__ for middleware, _ in create_built_ins(tmp_path)}
    names = {name for name in m.__all__ if name.endswith("Middleware")}
    assert names - covered == {"AgentMiddleware", "ProviderToolSearchMiddleware"}


@pytest.mark.parametrize(
    "decision",
    [
        {"type": "approve"},
        {"type": "reject"},
        {"type": "edit", "edited_action": {"name": "get_weather", "args": {"city": "Oslo"}}},
    ],
)
def test_approval_has_no_finding(run_agent, decision):
    stack = [m.ToolRetryMiddleware(), m.HumanInTheLoopMiddleware({"get_weather": True})]
    agent = build_agent(create_model(PARIS, "Done."), stack, checkpointer=InMemorySaver())
    assert_no_findings(run_agent(agent), "paused")
    assert_no_findings(run_agent(agent, Command(resume={"decisions": [decision]})))


@pytest.mark.parametrize("demos", [*([demo] for demo in DEMOS), DEMOS], ids=lambda d: d[0].__name__)
def test_demos_have_no_finding(run_agent, demos):
    agent = build_agent(mwkit.chat_model(), [demo() for demo in demos])
    for _ in range(2):  # The second time, the caches answer.
        assert_no_findings(run_agent(agent))
    assert_no_findings(run_agent(agent, "refund order 1"))


def test_demos_have_no_finding_on_errors_or_structured_output(run_agent):
    for script in [TimeoutError], [FAILING_CALL, "Damn."], [PARIS]:
        assert_no_findings(
            run_agent(build_agent(create_model(*script), [demo() for demo in DEMOS]))
        )
    stack = [*(demo() for demo in DEMOS), m.PIIMiddleware("email", apply_to_output=True)]
    agent = build_agent(
        create_model(PARIS, call("Weather", sunny=True)), stack, response_format=Weather
    )
    for _ in range(2):
        assert_no_findings(run_agent(agent))


def test_deep_agent_has_no_finding(run_agent):
    task = call("task", description="Look up Paris.", subagent_type="general-purpose")
    files = [call("write_file", file_path=f"/{name}.txt", content="Hi") for name in "ab"]
    script = [files, task, PARIS, call("read_file", file_path="/a.txt"), "Sunny.", "It is sunny."]
    run = run_agent(create_deep_agent(ScriptedModel(script), [tools.get_weather]))
    assert_no_findings(run)
    assert run.reply == "It is sunny."
    assert len(list(iter_traces(run.trace))) == 2


def test_redaction_in_a_deep_agent_has_no_finding():
    redact = m.PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True)
    agent = create_deep_agent(create_model(*ROUNDS), TOOLS, middleware=[redact])
    with mwkit.watch() as runs:
        agent.invoke({"messages": "I am ann@example.com"})
    assert runs[0].findings == []
