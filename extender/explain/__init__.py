"""Why a pod is stuck, and what to do about it.

Start at `subjects/pod.py`, which reads top to bottom as the diagnosis does, and on which the other
subjects build. They learn of the cluster only through `evidence`. Each file in `storage` and
`nodes` turns one sort of fault into a `Finding`.
"""
