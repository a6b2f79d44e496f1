"""scikit-learn's coordinate descent."""

import numpy as np
from exchange import finish, read, settings, timed
from sklearn.linear_model import MultiTaskLasso

dictionary, measurements = np.asfortranarray(read("dictionary")), np.asfortranarray(read("measurements"))
alpha = settings["lambda"] / len(dictionary)
model = MultiTaskLasso(alpha, fit_intercept=False, copy_X=False, tol=settings["tol"], max_iter=100_000)
fitted, seconds = timed(lambda: model.fit(dictionary, measurements))
finish(seconds, x=fitted.coef_.T)
