"""The results folder: its rows, answers, settings and history. It imports no torch."""
