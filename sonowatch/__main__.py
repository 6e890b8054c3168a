"""`python -m sonowatch`."""

from sonowatch.cli import main

main()
