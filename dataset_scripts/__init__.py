"""Builders for the benchmark data sets, and readers for users' tables and image folders."""
