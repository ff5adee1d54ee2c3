"""Builders for the benchmark data sets."""

from contrasort.dataset_scripts.loading import load_benchmark
from contrasort.dataset_scripts.registry import BENCHMARKS, Benchmark

__all__ = ["BENCHMARKS", "Benchmark", "load_benchmark"]
