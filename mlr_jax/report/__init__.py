"""Summaries, plots and files made from a sweep."""
