"""Which nodes a selector means, and which volumes each node reaches."""
