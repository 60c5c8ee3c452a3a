"""The commands `mwkit lab`, `mwkit check` and `mwkit report`, and the learner's progress.

`jupyter/` is a Jupyter configuration directory, also used by Binder and JupyterHub. It disables
network features, shuts down a kernel when its tab closes, and installs `contents_manager`.
"""
