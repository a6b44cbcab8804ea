"""What the scheduler's own filters hold against a node, and what to do about it."""
