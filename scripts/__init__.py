"""Maintenance scripts, which regenerate committed files and run the slow checks."""
