"""`analyze`: whole archives, each file on its own, on every core or on a Ray cluster. Start at `run.py`."""
