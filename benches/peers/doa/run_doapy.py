"""doa-py's root-MUSIC or ESPRIT on a uniform line. It is told the count."""

from doa_py import algorithm, arrays
from exchange import finish, read, settings, timed

HERTZ = 3e8  # Its waves then have a length of one.

snapshots, finder = read("data"), getattr(algorithm, settings["method"])
line = arrays.UniformLinearArray(len(snapshots), settings["spacing"])
angles, seconds = timed(lambda: finder(snapshots, settings["sources"], line, HERTZ))
finish(seconds, angles=angles)
