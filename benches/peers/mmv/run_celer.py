"""celer's working-set solver, through its path function."""

import numpy as np
from celer.homotopy import mtl_path
from exchange import finish, read, settings, timed

dictionary, measurements = np.asfortranarray(read("dictionary")), np.asfortranarray(read("measurements"))
alphas = [settings["lambda"] / len(dictionary)]
path, seconds = timed(lambda: mtl_path(dictionary, measurements, alphas=alphas, tol=settings["tol"]))
finish(seconds, x=path[1][:, :, 0].T)
