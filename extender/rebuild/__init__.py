"""Move a replica off a lost or retired node: it starts empty elsewhere, and its volumes are kept.

`checks` and `plan` only read. `steps` does all the writing, guided by the `marks` that it leaves
on the old volumes. The command drives the steps, and so does `unattended` for the server.
"""
