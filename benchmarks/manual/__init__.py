"""The tables and figures of the manual, written from the results."""
