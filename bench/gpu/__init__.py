"""Benchmarks of the OpenCL back end: `PYTHONPATH=build/python:bench python -m gpu`."""
