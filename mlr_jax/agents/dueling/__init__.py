"""Agents that choose arms to compare."""
