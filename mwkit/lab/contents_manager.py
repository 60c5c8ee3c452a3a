"""Jupyter contents manager that shows a widget as text if its state no longer exists."""

import uuid
from collections.abc import Container
from typing import Any

from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager

WIDGET_VIEW_MIME_TYPE = "application/vnd.jupyter.widget-view+json"
_KERNEL_TIMEOUT_SECONDS = 2


class LessonContentsManager(AsyncLargeFileManager):
    """Remove widget views that have no state, which JupyterLab renders as "model not found"."""

    async def get(self, path: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        model: dict[str, Any] = await super().get(path, *args, **kwargs)  # type: ignore[no-untyped-call]
        notebook = model["content"]
        if model["type"] != "notebook" or not notebook or "widgets" in notebook["metadata"]:
            return model
        bundles = [
            output["data"]
            for cell in notebook["cells"]
            for output in cell.get("outputs", [])
            if WIDGET_VIEW_MIME_TYPE in output.get("data", {})
        ]
        widget_ids = await self._get_widget_ids(model["path"]) if bundles else ()
        for bundle in bundles:
            if bundle[WIDGET_VIEW_MIME_TYPE].get("model_id") not in widget_ids:
                del bundle[WIDGET_VIEW_MIME_TYPE]
        return model

    async def _get_widget_ids(self, path: str) -> Container[str]:
        """Return the ids of the widgets in the kernel of `path`: none if it is absent or busy."""
        server: Any = self.parent
        if not await server.session_manager.session_exists(path):
            return ()
        session = await server.session_manager.get_session(path=path)
        client = server.kernel_manager.get_kernel(session["kernel"]["id"]).client()
        client.session.session = uuid.uuid4().hex  # The socket's identity, which must be unique.
        try:
            reply = await client.comm_info(reply=True, timeout=_KERNEL_TIMEOUT_SECONDS)
            return set(reply["content"]["comms"])
        except TimeoutError:
            return ()
        finally:
            client.stop_channels()
