"""Recording of LangChain agent calls as traces. Importing this package patches LangChain."""

from importlib.metadata import version

try:
    from mwkit.instrumentation.agent_spec import get_agent_arguments as get_agent_arguments
    from mwkit.instrumentation.langchain_patches import install as install
    from mwkit.instrumentation.langchain_patches import uninstall as uninstall
    from mwkit.instrumentation.proxy import Middleware as Middleware
    from mwkit.instrumentation.proxy import disable_hooks as disable_hooks
    from mwkit.instrumentation.proxy import get_hook_names as get_hook_names
    from mwkit.instrumentation.subscribers import global_subscribers as global_subscribers
    from mwkit.instrumentation.subscribers import subscribe as subscribe
    from mwkit.instrumentation.subscribers import subscribe_globally as subscribe_globally
except ImportError as error:
    raise ImportError(
        f"mwkit is incompatible with langchain {version('langchain')} ({error}). "
        "Upgrade mwkit, or install the langchain version that it requires."
    ) from error

install()
