"""The textbook ADMM in plain NumPy."""

from exchange import finish, read, settings, timed
from l21_admm import admm

dictionary, measurements = read("dictionary"), read("measurements")
x, seconds = timed(
    lambda: admm(dictionary, measurements, settings["lambda"], settings["rho"], settings["iterations"])
)
finish(seconds, x=x)
