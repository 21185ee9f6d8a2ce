"""Experiments as users state them: in Python, in a file, and with a folder to resume from."""
