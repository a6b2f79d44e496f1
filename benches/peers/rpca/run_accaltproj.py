"""Accelerated alternating projections, which must be told the rank. It centres the data, which adds one."""

from exchange import finish, read, settings, timed
from rpca import RobustPCA

data = read("data")
model, seconds = timed(lambda: RobustPCA(settings["rank"] + 1, tol=settings["tol"], verbose=False).fit(data))
finish(seconds, low_rank=model.low_rank_ + model.mean_, sparse=model.sparse_)
