"""Checks and times each of sheaf's features through each interface, beside its peers.

A line of lines.py becomes a job on one of the clouds of clouds.py. Every contender that can do the
job does it: sheaf's interfaces (interfaces.py, command.py and c/), and the peers of peers.py.
checks.py judges each answer, and report.py compares the times.
"""
