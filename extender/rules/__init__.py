"""Pure decisions: given a pod and the view, which nodes are refused, and why.

A rule works on sets of nodes, and yields the ones that it refuses together with one reason.
Beside its check it states what could reverse it; see `model.Rule`.
`evaluate.py` lists the rules in order.
"""
