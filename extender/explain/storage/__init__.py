"""Why a pod's storage keeps it from running: one file for each kind of cause."""
