"""A package, so that Chromium can be scoped to these tests: see conftest.py."""
