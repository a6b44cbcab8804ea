"""Why a pod is stuck, and what to do about it.

`pod.py` reads top to bottom as the diagnosis does. It learns of the cluster only through an
`Evidence`, and the files beside it each turn one sort of fault into a `Finding`.
"""
