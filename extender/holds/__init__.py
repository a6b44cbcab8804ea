"""The one owner of holds, nominations and placeholders.

`decider.py` says which holds there are, and filter enforces them on our own pods. For other
schedulers, `plan.py` says which holds need a placeholder, and `keeper.py` converges on that.
"""
