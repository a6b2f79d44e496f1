"""pyrpca's inexact augmented Lagrangian method."""

from exchange import finish, read, settings, timed
from pyrpca import rpca_pcp_ialm

data = read("data").astype(settings.get("dtype", "float64"))
options = {name: settings[name] for name in ("tol", "rho") if name in settings}
(low_rank, sparse), seconds = timed(lambda: rpca_pcp_ialm(data, settings["lambda"], verbose=False, **options))
finish(seconds, low_rank=low_rank, sparse=sparse)
