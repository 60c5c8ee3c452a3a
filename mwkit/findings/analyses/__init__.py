"""Analyses of recorded values that several rules share."""
