"""scikit-image's biharmonic inpainting."""

import numpy as np
from exchange import finish, read, settings, timed
from skimage.restoration import inpaint_biharmonic

rows, cols, values = read("entries").T
known = rows.astype(int), cols.astype(int)
picture, holes = np.zeros(settings["shape"]), np.ones(settings["shape"], dtype=bool)
picture[known], holes[known] = values, False
filled, seconds = timed(lambda: inpaint_biharmonic(picture, holes))
finish(seconds, filled=filled)
