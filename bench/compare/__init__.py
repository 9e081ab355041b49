"""Runs the workloads in Keratin and its peers in turn. See scripts/bench."""
