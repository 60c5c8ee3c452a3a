"""Reading of the objects in a context, a config or a model."""

from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import before_agent
from langchain_core.language_models import LLM
from pydantic import BaseModel, Field, SecretStr

import mwkit


class Account(BaseModel):
    name: str
    signature: str = Field(repr=False)


@dataclass
class Context:
    value: object


def record_call(*middleware, **options):
    agent = create_agent(mwkit.ScriptedModel(["Done."]), middleware=middleware)
    with mwkit.watch() as runs:
        agent.invoke({"messages": "Hi"}, **options)
    return runs[0]


def test_lazy_objects_in_the_context_and_config_are_not_evaluated():
    evaluations = []

    class LazyUser:
        @property
        def __class__(self):
            evaluations.append("class")
            return str

    class Query:
        def __repr__(self):
            evaluations.append("repr")
            return "rows"

    run = record_call(
        context=Context([LazyUser(), Query()]), config={"configurable": {"q": Query()}}
    )
    assert (run.reply, run.trace.notes, evaluations) == ("Done.", [], [])
    with pytest.raises(ValueError, match=r"context\.value\.1 is a .*Query"):
        _ = run.context


def test_context_field_with_repr_false_is_not_saved(tmp_path):
    record_call(context=Account(name="Ada", signature="in green ink")).save(tmp_path / "run.json")
    assert "green ink" not in (tmp_path / "run.json").read_text()
    assert mwkit.load(tmp_path / "run.json")[0].context.name == "Ada"


def test_key_of_an_llm_that_a_hook_calls_is_masked_in_its_error(tmp_path):
    class RejectedLLM(LLM):
        login: SecretStr
        _llm_type = "rejected"

        def _call(self, prompt, stop=None, **kwargs):
            raise PermissionError(f"rejected {self.login.get_secret_value()}")

    @before_agent
    def call_llm(state, runtime):
        with pytest.raises(PermissionError):
            RejectedLLM(login="".join(["q7", "Zx", "91", "mT", "44"])).invoke("Hi")

    record_call(call_llm).save(tmp_path / "run.json")
    assert "rejected [secret 1]" in (tmp_path / "run.json").read_text()
