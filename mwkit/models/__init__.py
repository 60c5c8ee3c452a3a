"""Chat models that need no key, and `chat_model`, which selects a provider."""

from mwkit.models.base import InvalidHistoryError as InvalidHistoryError
from mwkit.models.offline.model import OfflineModel as OfflineModel
from mwkit.models.providers import ModelSetupError as ModelSetupError
from mwkit.models.providers import chat_model as chat_model
from mwkit.models.scripted import ScriptedModel as ScriptedModel
from mwkit.models.scripted import ScriptExhaustedError as ScriptExhaustedError
from mwkit.models.scripted import call as call
