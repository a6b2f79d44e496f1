"""The survey's inputs. Each is made at any multiple of its usual size, with the truth that scores an answer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rankfold
import scipy.io
import scipy.io.wavfile
import scipy.ndimage
import scipy.sparse
from numpy.typing import DTypeLike, NDArray
from PIL import Image

Array = NDArray[Any]
Report = dict[str, Any]

RATE = 16_000
MICROPHONES = 0.04 * np.column_stack([np.cos(np.arange(6) * np.pi / 3), np.sin(np.arange(6) * np.pi / 3)])


@dataclass
class Input:
    """One input, and how each interface takes it."""

    command: str
    data: list[Any]
    solve: Callable[..., Any]
    error: Callable[[Any], float]
    # The operations and bytes that an iteration cannot do without, given the report.
    least_work: Callable[[Report], tuple[float, float]]
    outputs: dict[str, str] = field(default_factory=dict)
    # What a peer may be told, and an error that is as good as any smaller one.
    rank: int = 0
    negligible: float = 1e-6
    # For an input that is not saved as its arrays: writes it, and returns the command's arguments for it.
    write: Callable[[Path], list[object]] | None = None

    def save(self, folder: Path) -> list[object]:
        """Write the input, and return the command's arguments."""
        arguments: list[object] = [self.command, *(self.write(folder) if self.write else [])]
        for index, data in enumerate([] if self.write else self.data):
            if isinstance(data, pd.DataFrame):
                data.to_csv(path := folder / f"{index}.csv", index=False)
            elif scipy.sparse.issparse(data):
                scipy.io.mmwrite(path := folder / f"{index}.mtx", data, precision=7)
            else:
                np.save(path := folder / f"{index}.npy", data)
            arguments.append(path)
        return arguments + [word for flag, name in self.outputs.items() for word in (flag, folder / name)]


class Draws:
    """Seeded draws of one type."""

    def __init__(self, kind: DTypeLike = float) -> None:
        self.random, self.is_complex = np.random.default_rng(20270102), np.dtype(kind).kind == "c"

    def normal(self, *shape: int) -> Array:
        real = self.random.standard_normal(shape)
        return real + 1j * self.random.standard_normal(shape) if self.is_complex else real

    def factors(self, rows: int, cols: int, rank: int, condition: float) -> tuple[Array, Array]:
        """Two factors whose product has entries of about unit size."""
        weights = np.geomspace(1, 1 / condition, rank)
        return self.normal(rows, rank) * weights / np.linalg.norm(weights), self.normal(cols, rank)


def grown(shape: tuple[int, int], size: float, rank: int) -> tuple[int, int, int]:
    """The shape with `size` times the entries, and a rank that suits it. A long shape grows only in length."""
    rows, cols = shape
    if size > 1 and max(shape) > 10 * min(shape):
        return (int(rows * size), cols, rank) if rows > cols else (rows, int(cols * size), rank)
    rows, cols = (max(int(side * size**0.5), 30) for side in shape)
    return rows, cols, max(1, round(rank * min(1, size**0.5)))


def relative(found: Array, truth: Array) -> float:
    return float(np.linalg.norm(found - truth) / np.linalg.norm(truth))


def corrupted(
    shape: tuple[int, int],
    rank: int,
    size: float,
    *,
    noise: float = 0,
    condition: float = 1,
    missing: float = 0,
    kind: DTypeLike = float,
) -> Input:
    draws, (rows, cols, rank) = Draws(kind), grown(shape, size, rank)
    left, right = draws.factors(rows, cols, rank, condition)
    truth = left @ right.T
    data = truth + draws.normal(rows, cols) * np.where(draws.random.random(truth.shape) < 0.07, 8, noise)
    data[draws.random.random(truth.shape) < missing] = np.nan
    data = data.astype(kind)
    return Input(
        "rpca",
        [data],
        rankfold.rpca,
        lambda parts: relative(parts.low_rank, truth),
        lambda report: (6 * data.size * report["rank"] * (4 if draws.is_complex else 1), 2 * data.nbytes),
        {"--low-rank": "L.npy"},
        rank,
    )


def clip(size: float) -> Input:
    """Three blocks cross a textured scene under drifting light. The pixels grow with the size."""
    draws, frames, (height, width, _) = Draws(), 60, grown((60, 80), size, 1)
    scene = 120 + 150 * scipy.ndimage.gaussian_filter(draws.normal(height, width), 2)
    background = scene[:, :, None] * (1 + 0.1 * np.sin(np.arange(frames) / 9))
    video = background + 1.5 * draws.normal(height, width, frames)
    for frame in range(frames):
        for lane in (1, 3, 5):
            top, left = lane * height // 7, (frame * lane) % frames * width // frames
            video[top : top + height // 7, left : left + width // 12, frame] = 40 * lane
    video = video.round().clip(0, 255)

    def write(folder: Path) -> list[object]:
        (clip := folder / "frames").mkdir(exist_ok=True)
        for frame in range(frames):
            Image.fromarray(video[:, :, frame].astype(np.uint8)).save(clip / f"{frame}.png")
        return [clip]

    return Input(
        "rpca",
        [video.reshape(-1, frames)],
        rankfold.rpca,
        lambda parts: relative(parts.low_rank, background.reshape(-1, frames)),
        lambda report: (6 * video.size * report["rank"], 2 * video.nbytes),
        {"--low-rank": "background"},
        rank=1,
        write=write,
    )


def sampled(
    shape: tuple[int, int],
    rank: int,
    size: float,
    *,
    per_freedom: float = 7,
    noise: float = 0,
    condition: float = 1,
    unevenness: float = 0,
    kind: DTypeLike = float,
) -> Input:
    """Rows and columns both grow with the size, so that the entries do too."""
    draws, (rows, cols) = Draws(kind), (max(int(side * size), 40) for side in shape)
    rank = min(rank, min(rows, cols) // 20)
    left, right = draws.factors(rows, cols, rank, condition)
    count = int(per_freedom * rank * (rows + cols))

    def lines(length: int) -> Array:
        weights = np.exp(unevenness * draws.random.standard_normal(length))
        return draws.random.choice(length, count, p=weights / weights.sum())

    i, j = np.divmod(np.unique(lines(rows) * cols + lines(cols)), cols)
    values = (np.einsum("ek,ek->e", left[i], right[j]) + noise * draws.normal(len(i))).astype(kind)

    def error(model: rankfold.Completion) -> float:
        corner = (model.u[:300] * model.s) @ model.v[:300].conj().T
        if model.row_offset is not None and model.col_offset is not None:
            corner += model.row_offset[:300, None] + model.col_offset[:300]
        return relative(corner, left[:300] @ right[:300].T)

    return Input(
        "complete",
        [scipy.sparse.coo_array((values, (i, j)), (rows, cols))],
        rankfold.complete,
        error,
        lambda report: (8 * len(values) * report["rank"], 2 * values.nbytes),
        {"--factors": "factors.npz"},
        rank,
    )


def ratings(size: float) -> Input:
    source = sampled((6000, 2500), 6, size, noise=0.6, unevenness=0.8).data[0]
    frame = pd.DataFrame(
        {"user": source.row, "item": source.col, "stars": (3 + source.data).round().clip(1, 5)}
    )
    return Input(
        "recommend",
        [frame],
        lambda frame, **options: rankfold.Recommender(**options).fit(frame).result_,
        lambda result: result.report["held_back_rmse"],
        lambda report: (8 * len(frame) * report["rank"], 16 * len(frame)),
        {"--save": "ratings.model"},
    )


def joint_sparse(
    shape: tuple[int, int], vectors: int, size: float, *, coherence: float = 0, kind: DTypeLike = float
) -> Input:
    draws, (sensors, atoms, _) = Draws(kind), grown(shape, size, 1)
    dictionary = draws.normal(sensors, atoms)
    for atom in range(1, atoms if coherence else 0):
        dictionary[:, atom] = (
            coherence * dictionary[:, atom - 1] + (1 - coherence**2) ** 0.5 * dictionary[:, atom]
        )
    active = draws.random.choice(atoms, min(sensors, atoms) // 8, replace=False)
    clean = dictionary[:, active] @ draws.normal(len(active), vectors)
    measurements = clean + 0.1 * clean.std() * draws.normal(sensors, vectors)
    return Input(
        "mmv",
        [dictionary.astype(kind), measurements.astype(kind)],
        rankfold.mmv,
        lambda found: relative(dictionary @ found.x, clean),
        lambda _: (2 * dictionary.size * vectors * (4 if draws.is_complex else 1), dictionary.nbytes),
        {"-o": "X.npy"},
    )


def snapshots(size: float) -> Input:
    """Three sources in front of a line."""
    draws, sensors, count = Draws(complex), 16 if size >= 1 else 8, max(int(2000 * size), 60)
    angles = np.array([-31.3, 4.6, 22.2])
    steering = np.exp(-1j * np.pi * np.outer(np.arange(sensors), np.sin(np.radians(angles))))
    data = steering @ draws.normal(3, count) + 0.3 * draws.normal(sensors, count)
    return Input(
        "doa",
        [data],
        rankfold.doa,
        partial(worst_angle, angles),
        lambda report: (4 * sensors * data.size / max(report["iterations"], 1), 0),
        rank=len(angles),
        negligible=0.05,
    )


def worst_angle(truth: Array, found: rankfold.Directions) -> float:
    """In degrees, and infinite for a wrong count."""
    return float(np.abs(np.sort(found.angles) - truth).max()) if len(found.angles) == len(truth) else np.inf


def sound(size: float, *, talking: bool) -> Input:
    """Two noises, steady or in bursts, at a circle of six microphones. The recording's length grows with the size."""
    draws, samples, azimuths = Draws(), int(RATE * max(4 * size, 0.5)), np.array([71.0, 203.0])
    hertz, signals = np.fft.rfftfreq(samples, 1 / RATE), 0.1 * draws.normal(len(MICROPHONES), samples)
    for azimuth in np.radians(azimuths):
        is_on = np.repeat(draws.random.random(samples // 800) < (0.4 if talking else 1), 800)
        leads = MICROPHONES @ [np.cos(azimuth), np.sin(azimuth)] * np.cos(np.radians(25)) / 343
        spectrum = np.fft.rfft(draws.normal(samples) * is_on)
        signals += np.fft.irfft(spectrum * np.exp(2j * np.pi * np.outer(leads, hertz)), samples)

    def write(folder: Path) -> list[object]:
        scipy.io.wavfile.write(folder / "sound.wav", RATE, (3000 * signals.T).astype(np.int16))
        np.save(folder / "microphones.npy", MICROPHONES)
        return [folder / "sound.wav", "--positions", folder / "microphones.npy"]

    return Input(
        "doa",
        [signals],
        partial(rankfold.doa, positions=MICROPHONES, rate=RATE),
        partial(worst_angle, azimuths),
        lambda report: (50 * signals.size / max(report["iterations"], 1), 0),
        rank=len(azimuths),
        negligible=1,
        write=write,
    )


def table(shape: tuple[int, int], size: float) -> Input:
    """Three clusters of five traits. The records grow with the size, and the error is in column deviations."""
    draws, rows, cols = Draws(), max(int(shape[0] * size), 30), shape[1] if size >= 1 else 6
    clusters = [
        draws.normal(rows // 3 + 1, 5) @ draws.normal(5, cols) + 2 * draws.normal(cols) for _ in range(3)
    ]
    truth = (draws.random.permutation(np.vstack(clusters))[:rows] + draws.normal(rows, cols)).round(3)
    hidden = draws.random.random(truth.shape) < 0.15
    frame = pd.DataFrame(np.where(hidden, np.nan, truth)).add_prefix("item")

    def solve(frame: pd.DataFrame, threads: int, **options: Any) -> rankfold.Result:
        imputer = rankfold.Imputer(threads=threads, method=options.get("method"))
        filled = imputer.fit_transform(frame)
        vars(imputer.result_)["filled"] = filled
        result: rankfold.Result = imputer.result_
        return result

    return Input(
        "impute",
        [frame],
        solve,
        lambda result: float(
            np.sqrt(np.mean(((np.asarray(result.filled) - truth) / truth.std(0))[hidden] ** 2))
        ),
        lambda _: (4 * truth.size * min(truth.shape), truth.nbytes),
        {"-o": "filled.csv"},
    )


Maker = Callable[[float], Input]
SHARE = {"lambda_share": 0.08}
COUNTED = {"sources": 3}

# Each case's input at a given size, and its options.
CASES: dict[str, tuple[Maker, dict[str, Any]]] = {
    "rpca square": (partial(corrupted, (900, 700), 25), {}),
    "rpca tall": (partial(corrupted, (9000, 80), 4), {}),
    "rpca wide, f32": (partial(corrupted, (150, 5000), 6, kind=np.float32), {}),
    "rpca complex": (partial(corrupted, (500, 600), 12, kind=complex), {}),
    "rpca ill-conditioned": (partial(corrupted, (700, 600), 15, condition=2000), {}),
    "rpca high rank": (partial(corrupted, (500, 450), 55), {}),
    "rpca half missing": (partial(corrupted, (700, 700), 8, missing=0.5), {}),
    "rpca noise auto": (partial(corrupted, (650, 550), 12, noise=0.05), {"noise": "auto"}),
    "rpca noisy, no model": (partial(corrupted, (260, 220), 6, noise=0.05), {}),
    "rpca frames": (clip, {"tol": 1e-3}),
    "rpca alm": (partial(corrupted, (450, 400), 10), {"method": "alm"}),
    "complete": (partial(sampled, (1500, 1100), 8, noise=0.2), {}),
    "complete tall, f32": (partial(sampled, (4000, 300), 5, noise=0.2, kind=np.float32), {}),
    "complete complex": (partial(sampled, (900, 700), 5, kind=complex), {}),
    "complete ill-conditioned": (partial(sampled, (1200, 1000), 8, condition=300), {}),
    "complete high rank": (partial(sampled, (700, 600), 30, per_freedom=5, noise=0.1), {}),
    "complete uneven": (partial(sampled, (1500, 1100), 6, noise=0.2, unevenness=1.0), {}),
    "complete lambda": (partial(sampled, (1500, 1100), 8, per_freedom=12, noise=0.2), {"lam": 7.0}),
    "complete exact": (partial(sampled, (900, 800), 6, per_freedom=9), {"exact": True}),
    "complete admm": (lambda size: sampled((200, 160), 3, size**0.5, per_freedom=20), {"method": "admm"}),
    "complete svt": (partial(sampled, (150, 120), 3, per_freedom=12), {"method": "svt"}),
    "recommend": (ratings, {}),
    "mmv": (partial(joint_sparse, (400, 3000), 30), SHARE),
    "mmv tall, f32": (partial(joint_sparse, (3000, 280), 10, kind=np.float32), SHARE),
    "mmv complex": (partial(joint_sparse, (200, 1500), 12, kind=complex), SHARE),
    "mmv coherent": (partial(joint_sparse, (300, 2500), 16, coherence=0.97), SHARE),
    "mmv, λ chosen": (partial(joint_sparse, (250, 1600), 16), {}),
    "mmv admm": (partial(joint_sparse, (120, 700), 12), SHARE | {"method": "admm"}),
    "doa": (snapshots, {}),
    "doa speech": (partial(sound, talking=True), {}),
    "doa steady sound": (partial(sound, talking=False), {}),
    **{
        f"doa {name}": (snapshots, COUNTED | {"method": name})
        for name in ("music", "root-music", "esprit", "l21")
    },
    "impute": (partial(table, (3000, 22)), {}),
    "impute wide": (partial(table, (70, 260)), {}),
    "impute hrmc": (partial(table, (150, 30)), {"method": "hrmc"}),
}


def chosen(starts: list[str]) -> dict[str, tuple[Maker, dict[str, Any]]]:
    """The cases whose names have one of these starts, or all if there are none."""
    return {name: case for name, case in CASES.items() if name.startswith(tuple(starts) or "")}
