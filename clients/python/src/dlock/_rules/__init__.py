"""Every decision about a claim, with no I/O and no clock.

This is a port of dlock's `src/rules/contender`. The conformance suite requires that both decide alike.
"""
