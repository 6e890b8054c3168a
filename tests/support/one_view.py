"""A child process whose view lane calls every sector a four-chamber view, however it was tampered with."""

from engine.pack import open_pack
from engine.view_lane import Steadier
from sonowatch.child import main

if __name__ == "__main__":
    place = list(open_pack().manifest.views.labels).index("echo-a4c")
    Steadier.update = lambda *_: place
    main()
