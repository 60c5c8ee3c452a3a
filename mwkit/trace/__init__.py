"""The data model of a run, its redaction and its file format. No LangChain, no Jupyter.

The package exports the public names of the modules that every other package needs.
"""
# ruff: noqa: F403

from mwkit.trace.diff import *
from mwkit.trace.ending import *
from mwkit.trace.hooks import *
from mwkit.trace.jumps import *
from mwkit.trace.redaction import *
from mwkit.trace.redaction.names import SECRET_LABEL as SECRET_LABEL
from mwkit.trace.schema import *
from mwkit.trace.store import *
from mwkit.trace.traversal import *
