"""The workloads for other simulators, each with its best settings."""
