"""Agents that play one arm and see its reward."""
