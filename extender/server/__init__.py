"""HTTP: the Flask app, the wire format, gunicorn and the probes."""
