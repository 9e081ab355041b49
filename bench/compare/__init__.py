"""Runs the workloads in Keratin, JAX, PyTorch and ONNX Runtime in turn. See scripts/bench."""
