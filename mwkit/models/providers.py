"""Create the chat model that MWKIT_MODEL names, or the offline model by default."""

import os
import threading
from typing import Any
from urllib.parse import urlsplit

from dotenv import dotenv_values, find_dotenv
from langchain.chat_models import BaseChatModel, init_chat_model
from pydantic import ValidationError

from mwkit.models.environment import Variables, replace_variables, resolve_variables
from mwkit.models.offline.model import OfflineModel

# The providers whose key is checked here. Other providers' clients do their own check.
_KEY_VARIABLES = {
    provider: f"{provider.upper()}_API_KEY"
    for provider in ("anthropic", "deepseek", "groq", "openai", "openrouter", "together", "xai")
} | {"mistralai": "MISTRAL_API_KEY"}
_ANTHROPIC_AUTH = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")
_CREDENTIAL_OPTIONS = ("api_key", "auth_token", "credentials")
_OPENAI_URLS = ("OPENAI_API_BASE", "OPENAI_BASE_URL")
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_TRACING_PREFIXES = ("LANGSMITH_", "LANGCHAIN_")
_DEFAULT_LOCAL_URL = "http://127.0.0.1:8080/v1"  # The default of llama.cpp's llama-server.
_environment_lock = threading.Lock()


class ModelSetupError(RuntimeError):
    """The model name is invalid, or the provider's package or credential is missing."""

    def _render_traceback_(self) -> list[str]:
        """Make IPython show the message without a traceback."""
        return [f"{type(self).__name__}: {self}"]


def chat_model(name: str | None = None, **options: Any) -> BaseChatModel:
    """Return the model `name`, which defaults to `MWKIT_MODEL` and then to the offline model.

    `name` is `provider:model` or `offline`. The provider `local` is an OpenAI-compatible server
    at `MWKIT_LOCAL_BASE_URL`. `options` are passed to the provider's client.
    """
    dotenv = _read_dotenv()
    name = (name or os.environ.get("MWKIT_MODEL", dotenv.get("MWKIT_MODEL")) or "").strip()
    if name in ("", "offline", "scripted"):
        return OfflineModel()
    provider, _, model = (part.strip() for part in name.partition(":"))
    if not (provider and model):
        raise ModelSetupError(
            f"MWKIT_MODEL must be provider:name, such as deepseek:deepseek-flash, not {name!r}."
        )
    provider = provider.lower().replace("-", "_")
    with _environment_lock:
        if provider == "openai" and (url := _find_keyless_loopback_url(dotenv, options)):
            provider, options["base_url"] = "local", url
        variables = resolve_variables(provider, dotenv)
        if provider in _KEY_VARIABLES and not _has_credential_option(options):
            _require_credential(provider, name, variables)
        _configure_provider(provider, variables, options)
        previous_variables = replace_variables(variables)
        try:
            client: BaseChatModel = init_chat_model(model, **options)
        except Exception as error:  # Each provider's package has its own error types.
            # The full text of a ValidationError quotes the arguments, which include the key.
            text = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
            raise ModelSetupError(f"Cannot use {name}: {' '.join(text.split())}") from None
        finally:
            replace_variables(previous_variables)
    return client


def _find_keyless_loopback_url(dotenv: Variables, options: dict[str, Any]) -> str | None:
    """Return OpenAI's URL if it is a loopback one that was configured without a key.

    A key from another source is probably the real one, which a local server must not receive.
    """
    variables = resolve_variables("openai", dotenv)
    url = options.get("base_url") or next(filter(None, map(variables.get, _OPENAI_URLS)), "")
    key = variables.get("OPENAI_API_KEY")
    has_own_key = _has_credential_option(options) or any(
        key and source.get("OPENAI_API_KEY") == key and url in map(source.get, _OPENAI_URLS)
        for source in (os.environ, dotenv)
    )
    return url if urlsplit(url).hostname in _LOOPBACK_HOSTS and not has_own_key else None


def _require_credential(provider: str, name: str, variables: Variables) -> None:
    # `variables` has values only for `provider`, so Anthropic's count for no other provider.
    accepted = (_KEY_VARIABLES[provider], *_ANTHROPIC_AUTH)
    if not any((variables.get(variable) or "").strip() for variable in accepted):
        hint = " For a local server, use local:NAME." if provider == "openai" else ""
        raise ModelSetupError(
            f"{name} needs a key: set {accepted[0]} in the environment or in .env.{hint}"
        )


def _configure_provider(provider: str, variables: Variables, options: dict[str, Any]) -> None:
    """Update `variables` and `options` in place with the settings that `provider` needs."""
    options["model_provider"] = provider
    if provider == "local":
        # An explicit URL and key stop the client from falling back to OpenAI's or a gateway's.
        url = options.get("base_url") or variables.get("MWKIT_LOCAL_BASE_URL") or _DEFAULT_LOCAL_URL
        key = options.get("api_key") or variables.get("MWKIT_LOCAL_API_KEY") or "no-key-required"
        options.update(model_provider="openai", base_url=url, api_key=key)
        options.setdefault("use_responses_api", False)
        options.setdefault("stream_usage", True)
    elif provider == "ollama":
        # The client sends the key for ollama.com to any host, a local one included.
        url = options.get("base_url") or variables.get("OLLAMA_HOST") or ""
        if not url.startswith("https://"):
            variables["OLLAMA_API_KEY"] = None
    elif provider == "anthropic" and not _has_credential_option(options):
        # The SDK reads this variable on the first call, after the environment is restored.
        options["auth_token"] = variables.get("ANTHROPIC_AUTH_TOKEN")


def _has_credential_option(options: dict[str, Any]) -> bool:
    return any(value for option, value in options.items() if option.endswith(_CREDENTIAL_OPTIONS))


def _read_dotenv() -> Variables:
    """Return the variables in the nearest .env. Loading it could enable LangSmith uploads."""
    # python-dotenv checks this variable only in load_dotenv.
    is_disabled = os.getenv("PYTHON_DOTENV_DISABLED", "").lower() in ("1", "true", "t", "yes", "y")
    if is_disabled or not (path := find_dotenv(usecwd=True)):
        return {}
    try:
        values = dotenv_values(path, encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ModelSetupError(f"Cannot read {path}: save it as UTF-8.") from None
    return {name: value for name, value in values.items() if not name.startswith(_TRACING_PREFIXES)}
