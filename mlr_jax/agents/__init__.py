"""Exploration rules, one algorithm a file."""
