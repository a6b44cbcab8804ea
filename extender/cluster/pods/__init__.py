"""Where pods are, where they wait, and what they take there."""
