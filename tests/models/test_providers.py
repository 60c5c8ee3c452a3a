import asyncio
import os
import sys

import pytest
from langchain.agents import create_agent
from langchain.chat_models.base import _get_chat_model_creator

from mwkit.models import ModelSetupError, OfflineModel, chat_model
from mwkit.tools import get_weather
from tests.support.provider import MODELS, start_provider_server

QUESTION = {"messages": "What's the weather in Hangzhou and Paris?"}
ANSWER = "It is sunny and 25°C in Hangzhou. It is cloudy and 17°C in Paris."

parametrize_all_providers = pytest.mark.parametrize("provider", MODELS, indirect=True)


@pytest.fixture
def server():
    with start_provider_server() as server:
        yield server


@pytest.fixture(params=["deepseek", "openai"])
def provider(request, server, monkeypatch):
    for variable, value in server.get_environment(request.param).items():
        monkeypatch.setenv(variable, value)
    return request.param


@pytest.fixture
def dotenv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHON_DOTENV_DISABLED", raising=False)
    monkeypatch.delenv("MWKIT_MODEL", raising=False)
    return tmp_path / ".env"


def format_dotenv(variables, line="{}={}\n"):
    return "".join(line.format(*pair) for pair in variables.items())


def test_default_model_is_offline():
    assert isinstance(chat_model(), OfflineModel)


@parametrize_all_providers
def test_real_clients_call_tools(provider):
    agent = create_agent(chat_model(), [get_weather])
    assert agent.invoke(QUESTION)["messages"][-1].text == ANSWER
    assert asyncio.run(agent.ainvoke(QUESTION))["messages"][-1].text == ANSWER


@parametrize_all_providers
def test_real_clients_stream(provider, server):
    stream = create_agent(chat_model(), [get_weather]).stream(QUESTION, stream_mode="messages")
    chunks = [chunk.text for chunk, _ in stream if chunk.type != "tool" and chunk.text]
    assert "".join(chunks) == ANSWER
    assert len(chunks) > 1
    assert all(request.body["stream"] for request in server.requests)


@pytest.mark.parametrize("empty_key", [False, True])
def test_missing_key_is_not_replaced_by_another_providers(server, monkeypatch, empty_key):
    monkeypatch.setenv("OPENAI_API_KEY", "openai-secret")
    monkeypatch.setenv("DEEPSEEK_API_BASE", server.url)
    if empty_key:
        monkeypatch.setenv("DEEPSEEK_API_KEY", "")
    with pytest.raises(ModelSetupError, match=r"^[^\n]*set DEEPSEEK_API_KEY[^\n]*$"):
        chat_model("deepseek:deepseek-flash")


def test_no_openai_setting_reaches_deepseek(server, monkeypatch):
    openai_variables = {
        f"OPENAI_{name}": "secret" for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID")
    }
    openai_variables["OPENAI_CUSTOM_HEADERS"] = "X-Token: secret"
    for variable, value in (server.get_environment("deepseek") | openai_variables).items():
        monkeypatch.setenv(variable, value)
    model = chat_model()
    model.invoke("Hello")
    asyncio.run(model.ainvoke("Hello"))
    assert "secret" not in repr(server.requests)
    assert os.environ["OPENAI_API_KEY"] == "secret"


def test_dotenv_url_receives_the_dotenv_key(server, dotenv, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    dotenv.write_text(format_dotenv(server.get_environment("openai")))
    chat_model().invoke("Hello")
    assert server.requests[0].headers["authorization"] == "Bearer test-key"


@pytest.mark.parametrize("provider_name", ["local", "ollama"])
def test_local_server_receives_no_provider_credential(provider_name, dotenv, monkeypatch):
    credentials = dict.fromkeys(
        [
            *(f"OPENAI_{name}" for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID")),
            *("OLLAMA_API_KEY", "LANGSMITH_API_KEY", "LANGSMITH_GATEWAY_API_KEY"),
        ],
        "secret",
    )
    for name, value in credentials.items():
        monkeypatch.setenv(name, value)
    with start_provider_server(key=None) as server:
        dotenv.write_text(format_dotenv(server.get_environment(provider_name) | credentials))
        model = chat_model()
        assert model.invoke("Hello").text.startswith("Hello")
        assert asyncio.run(model.ainvoke("Hello")).text.startswith("Hello")
    assert len(server.requests) == 2
    assert "secret" not in repr(server.requests)


@pytest.mark.parametrize("url_source", ["dotenv", "environment", "option"])
def test_openai_key_from_another_source_is_not_sent_to_loopback(url_source, dotenv, monkeypatch):
    with start_provider_server(key=None) as server:
        if url_source == "environment":
            monkeypatch.setenv("OPENAI_BASE_URL", server.url)
            dotenv.write_text("OPENAI_API_KEY=secret")
        else:
            monkeypatch.setenv("OPENAI_API_KEY", "secret")
            dotenv.write_text(f"OPENAI_BASE_URL={server.url}" if url_source == "dotenv" else "")
        options = {"base_url": server.url} if url_source == "option" else {}
        assert chat_model("openai:smollm2", **options).invoke("Hello").text.startswith("Hello")
    assert "secret" not in repr(server.requests)


def test_exported_key_is_not_sent_to_the_loopback_url_in_dotenv(dotenv, monkeypatch):
    with start_provider_server(key=None) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/another")
        monkeypatch.setenv("OPENAI_API_KEY", "secret")
        dotenv.write_text(f"OPENAI_BASE_URL={server.url}\nOPENAI_API_KEY=other")
        chat_model("openai:smollm2", base_url=server.url).invoke("Hello")
    assert "secret" not in repr(server.requests)


def test_local_provider_defaults_to_loopback_and_chat_completions(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    model = chat_model("local:codex")
    assert str(model.root_client.base_url) == "http://127.0.0.1:8080/v1/"
    chat_model("local:codex", base_url=server.url, api_key=server.key).invoke("Hello")
    assert server.requests[0].path == "/v1/chat/completions"


def test_ollama_key_is_kept_for_an_https_host(monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "secret")
    model = chat_model("ollama:qwen3", base_url="https://127.0.0.1")
    assert model._client._client.headers["authorization"] == "Bearer secret"


@pytest.mark.parametrize("is_exported", [False, True])
def test_anthropic_auth_token_is_the_only_credential_sent(server, dotenv, monkeypatch, is_exported):
    variables = {"ANTHROPIC_AUTH_TOKEN": server.key, "ANTHROPIC_BASE_URL": server.origin}
    if is_exported:
        dotenv.write_text("ANTHROPIC_API_KEY=secret")
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
    else:
        dotenv.write_text(format_dotenv(variables))
        monkeypatch.setenv("ANTHROPIC_API_KEY", "secret")
    assert chat_model(MODELS["anthropic"]).invoke("Hello").text.startswith("Hello")
    assert "secret" not in repr(server.requests)


def test_dotenv_key_is_sent_to_the_dotenv_url(server, dotenv, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", server.url + "/another")
    dotenv.write_text(f"OPENAI_BASE_URL={server.url}\nOPENAI_API_KEY={server.key}")
    assert str(chat_model("openai:gpt-5.4-mini").root_client.base_url) == server.url + "/"


def test_environment_overrides_dotenv(provider, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHON_DOTENV_DISABLED", raising=False)
    file_variables = {"MWKIT_MODEL": "offline", "API_KEY": "old", "BASE_URL": server.url + "/old"}
    file_variables |= {
        f"{provider.upper()}_{name}": file_variables[name] for name in ("API_KEY", "BASE_URL")
    }
    (tmp_path / ".env").write_text(format_dotenv(file_variables))
    model = chat_model()
    assert str(model.root_client.base_url) == server.url + "/"
    assert model.invoke("Hello").text.startswith("Hello")


@pytest.mark.parametrize(
    ("line", "encoding"),
    [
        ("{}={}\n", "utf-8"),
        ("{}={}\r\n", "utf-8-sig"),
        ('export {}="{}"\r\n', "utf-8"),
        ("{} = '{}'  # 注释\n\n", "utf-8"),
    ],
)
def test_dotenv_accepts_common_formats(server, dotenv, line, encoding):
    dotenv.write_bytes(format_dotenv(server.get_environment("deepseek"), line).encode(encoding))
    assert chat_model().invoke("Hello").text.startswith("Hello")
    assert len(server.requests) == 1


def test_dotenv_in_another_encoding_is_named(dotenv):
    dotenv.write_text("MWKIT_MODEL=offline", encoding="utf-16")
    with pytest.raises(ModelSetupError, match=r"\.env: save it as UTF-8"):
        chat_model()


def test_dotenv_is_reread_and_never_loaded(server, dotenv):
    before = dict(os.environ)
    tracing = {"LANGSMITH_TRACING": "true", "LANGCHAIN_TRACING_V2": "true"}
    tracing["LANGSMITH_ENDPOINT"] = server.url
    dotenv.write_text(format_dotenv(server.get_environment("deepseek") | tracing))
    assert chat_model().model_name == "deepseek-flash"
    assert dict(os.environ) == before
    dotenv.write_text("MWKIT_MODEL=")
    assert isinstance(chat_model(), OfflineModel)


def test_dotenv_can_be_disabled(dotenv, monkeypatch):
    dotenv.write_text("MWKIT_MODEL=deepseek:deepseek-flash")
    monkeypatch.setenv("PYTHON_DOTENV_DISABLED", "1")
    assert isinstance(chat_model(), OfflineModel)


def test_missing_package_error_is_one_line(provider, monkeypatch):
    _get_chat_model_creator.cache_clear()
    monkeypatch.setitem(sys.modules, f"langchain_{provider}", None)
    with pytest.raises(ModelSetupError, match=f"pip install langchain-{provider}") as caught:
        chat_model()
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "hint"),
    [("gpt-5.4-mini", "provider:name"), ("openai:", "provider:name"), ("opnai:x", "Unsupported")],
)
def test_invalid_name_error_states_the_cause(name, hint):
    with pytest.raises(ModelSetupError, match=hint):
        chat_model(name)


def test_validation_error_does_not_quote_the_arguments():
    with pytest.raises(ModelSetupError, match="n must be at least 1") as caught:
        chat_model("openai:gpt-5.4-mini", n=0, api_key="secret")
    assert "input_value" not in str(caught.value)
