"""Back ends run a pack's graphs and know nothing of ultrasound."""
