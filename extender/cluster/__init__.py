"""The indexed view of a cluster, and the ledger of what is in flight.

Nothing here does I/O or takes a lock. Callers hold `Cluster.lock` around every use.
"""
