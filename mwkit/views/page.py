"""Render views as a self-contained HTML page, with the same viewer as the widget."""

from collections.abc import Sequence
from html import escape

from mwkit.views import bundle
from mwkit.views.payload import serialize_views
from mwkit.views.view import View

# The content security policy blocks every network request.
_TEMPLATE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title} · mwkit</title>
<style>{styles}</style>
<body class="mw-page">
<main id="viewer"></main>
<script type="application/json" id="runs">{runs}</script>
<script type="module">{script}</script>
</html>
"""  # noqa: E501


def render_page(views: Sequence[View]) -> str:
    return _TEMPLATE.format(
        title=escape(views[0].title),
        styles=bundle.build_styles(),
        runs=serialize_views(views).decode().replace("<", "\\u003c"),
        script=bundle.build_script(bundle.STATIC_DIRECTORY / "page.js"),
    )
