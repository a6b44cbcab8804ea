"""The scheduler's own filters, as pure functions of pods and nodes.

They are worked out here only where the scheduler cannot be asked: for holds, siblings, `explain`
and `rebuild`.
"""
