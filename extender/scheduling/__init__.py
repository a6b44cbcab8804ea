"""The four verbs of the extender protocol, and wake-ups."""
