"""The analysis: sector, view lane, heart lane, model packs and back ends."""
