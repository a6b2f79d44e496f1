"""pyroomacoustics' NormMUSIC over azimuth, with its short-time Fourier transform. It is told the count."""

from typing import Any

import numpy as np
import pyroomacoustics as pra
from exchange import finish, read, settings, timed
from numpy.typing import NDArray

samples, positions, frame = read("data"), read("positions"), settings["frame"]
finder = pra.doa.NormMUSIC(positions.T, settings["rate"], frame, num_src=settings["sources"], n_grid=360)


def solve() -> NDArray[Any]:
    spectra = pra.transform.stft.analysis(samples.T, frame, frame // 2, win=pra.hann(frame))
    finder.locate_sources(spectra.transpose(2, 1, 0), freq_range=settings["band"])
    return np.asarray(np.degrees(finder.azimuth_recon))


angles, seconds = timed(solve)
finish(seconds, angles=angles)
