"""Diagnose middleware mistakes from a trace. docs/findings.md describes each finding code."""

from mwkit.findings.engine import RULES, run_rules
from mwkit.findings.finding import Finding

__all__ = ["RULES", "Finding", "run_rules"]
