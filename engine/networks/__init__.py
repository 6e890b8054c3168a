"""All the mathematics, written once in torch. Monitoring on a CPU runs the exported graphs instead."""
