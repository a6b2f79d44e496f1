"""cmfrec's alternating least squares. With no offsets and a high enough rank, it minimises our objective."""

import numpy as np
from cmfrec import CMF
from exchange import finish, folder, read, settings, timed
from scipy.sparse import coo_matrix

rows, cols, values = read("entries").T
data = coo_matrix((values, (rows.astype(np.int32), cols.astype(np.int32))), shape=settings["shape"])
options: dict[str, object] = {
    name: settings[name] for name in ("k", "lambda_", "niter", "use_float") if name in settings
}
if "offset_lambda" in settings:
    options["lambda_"] = np.array([settings["offset_lambda"]] * 2 + [settings["lambda_"]] * 4)
if settings.get("convex"):
    options |= {"user_bias": False, "item_bias": False, "center": False, "finalize_chol": False}
model, seconds = timed(lambda: CMF(nthreads=1, precompute_for_predictions=False, **options).fit(data))

if settings.get("convex"):
    finish(seconds, left=model.A_, right=model.B_, penalty=[[settings["lambda_"]]])
else:
    left = np.column_stack([model.A_, model.user_bias_ + model.glob_mean_, np.ones(len(model.A_))])
    right = np.column_stack([model.B_, np.ones(len(model.B_)), model.item_bias_])
    if (folder / "pairs.npy").exists():
        users, items = read("pairs").astype(int).T
        predictions = np.sum(left[users] * right[items], axis=1, keepdims=True)
        finish(seconds, predictions=predictions.clip(values.min(), values.max()))
    else:
        finish(seconds, left=left, right=right)
