"""Select the environment variables with which a provider's client is constructed."""

import os
from collections.abc import Mapping

type Variables = dict[str, str | None]  # None means that the variable is unset.

# The prefixes of a provider's variables, where they are not its name.
_PROVIDER_PREFIXES = {
    "anthropic_bedrock": ("AWS_",),
    "azure": ("AZURE_", "OPENAI_API_VERSION"),
    "bedrock": ("AWS_",),
    "google": ("GOOGLE_", "GEMINI_"),
    "huggingface": ("HF_", "HUGGINGFACE"),
    "ibm": ("WATSONX_",),
    "local": ("MWKIT_LOCAL_",),
    "mistralai": ("MISTRAL_",),
    "perplexity": ("PERPLEXITY_", "PPLX_"),
}
# Other providers' clients use these two SDKs, which fall back to their own variables.
_SDK_PREFIXES = ("OPENAI_", "ANTHROPIC_")
_URL_SUFFIXES = ("_API_BASE", "_BASE_URL", "_API_URL", "_ENDPOINT", "_HOST")
_CREDENTIAL_SUFFIXES = ("_API_KEY", "_AUTH_TOKEN")


def resolve_variables(provider: str, dotenv: Variables) -> Variables:
    """Return the variables to set for `provider`, from the environment and from `dotenv`."""
    family = provider.partition("_")[0]
    prefixes = _PROVIDER_PREFIXES.get(provider) or _PROVIDER_PREFIXES.get(family)
    prefixes = prefixes or (f"{family.upper()}_",)
    primary, secondary = _filter_prefix(os.environ, prefixes), _filter_prefix(dotenv, prefixes)
    # The environment has priority, but a URL and a credential from one source stay together:
    # OPENAI_BASE_URL often names a third party, which must not receive the real OpenAI key.
    if _has_url_and_credential(secondary) and not _has_url_and_credential(primary):
        primary, secondary = secondary, primary
    if any(name.endswith(_URL_SUFFIXES) for name in primary):
        secondary |= {name: None for name in secondary if name.endswith(_URL_SUFFIXES)}
    if _has_url_and_credential(primary):
        secondary |= {name: None for name in secondary if name.endswith(_CREDENTIAL_SUFFIXES)}
    hidden_names = [name for name in os.environ if name.startswith(_SDK_PREFIXES)]
    return dict.fromkeys(hidden_names) | secondary | primary


def replace_variables(variables: Variables) -> Variables:
    """Set `variables` in `os.environ`, and return their previous values."""
    previous = {name: os.environ.get(name) for name in variables}
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return previous


def _filter_prefix(source: Mapping[str, str | None], prefixes: tuple[str, ...]) -> Variables:
    return {name: value for name, value in source.items() if value and name.startswith(prefixes)}


def _has_url_and_credential(variables: Variables) -> bool:
    has_url = any(name.endswith(_URL_SUFFIXES) for name in variables)
    return has_url and any(name.endswith(_CREDENTIAL_SUFFIXES) for name in variables)
