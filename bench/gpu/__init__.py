"""Benchmarks of the OpenCL back end. Run them with `PYTHONPATH=bench python -m gpu`."""
