"""One patient's exam: the last 30 seconds, the checklist, the record on disk, and its exports."""
