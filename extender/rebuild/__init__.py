"""Move a replica off a lost or retired node: it starts empty elsewhere, and its volumes are kept.

`checks` and `plan` only read. `steps` does all the writing, guided by the `record` that it leaves
on the old volumes. `run` drives the steps for the command, and `unattended` for the server.
"""
