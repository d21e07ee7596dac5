"""Run a TFLite delegate's tests on a lab of devices."""
