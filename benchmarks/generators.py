"""Inputs made from a seed and a size."""

import io
import itertools
import json
import random
import sysconfig
import wave
from pathlib import Path

import numpy as np


def text(seed: int, size: int) -> bytes:
    """Bytes of Python's standard library. Odd and even seeds draw on different files."""
    library = Path(sysconfig.get_path("stdlib"))
    optional = {"site-packages", "dist-packages", "test", "idlelib", "tkinter", "lib2to3"}
    files = sorted(
        file for file in library.rglob("*.py") if not optional & {*file.relative_to(library).parts}
    )
    contents = [file.read_bytes() for file in files[seed % 2 :: 2]]
    random.Random(seed).shuffle(contents)
    whole = b"".join(contents)
    return (whole * (size // len(whole) + 1))[:size]


def speech(seed: int, seconds: int) -> bytes:
    """16-bit samples at 8 kHz: voiced and unvoiced syllables through three formants, and pauses."""
    from scipy.signal import lfilter

    rate, rng = 8000, np.random.default_rng(seed)
    syllables = []
    for length in rng.integers(800, 2400, seconds * 10):
        sound = rng.normal(0, 0.05, length)
        if rng.random() < 0.7:
            sound[:: rng.integers(35, 100)] += 1
        for low, high in ((250, 900), (900, 2200), (2200, 3300)):
            angle = 2 * np.pi * rng.uniform(low, high) / rate
            sound = lfilter([1], [1, -2 * 0.95 * np.cos(angle), 0.95**2], sound)
        loudness = 0 if rng.random() < 0.15 else rng.uniform(2000, 20000)
        syllables.append(sound / np.abs(sound).max() * np.hanning(length) * loudness)
    samples = np.concatenate(syllables)[: seconds * rate]
    return (samples + rng.normal(0, 30, len(samples))).astype("<i2").tobytes()


def music(seed: int, seconds: int) -> bytes:
    """A stereo WAV file of plucked chords and drum beats."""
    rate, rng = 44100, np.random.default_rng(seed)
    time = np.arange(rate // 4) / rate
    beats = []
    for _ in range(seconds * 4):
        beat = rng.normal(0, rng.uniform(0, 2000), (len(time), 2)) * np.exp(-40 * time)[:, None]
        for pitch in 110 * 2 ** (rng.integers(0, 36, 3) / 12):
            note = sum(np.sin(2 * np.pi * pitch * overtone * time) / overtone for overtone in range(1, 9))
            beat += np.outer(note * np.exp(-5 * time), rng.uniform(500, 3500, 2))
        beats.append(beat + rng.normal(0, 40, beat.shape))
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((2, 2, rate, 0, "NONE", ""))
        sound.writeframes(np.concatenate(beats).astype("<i2").tobytes())
    return file.getvalue()


def picture(seed: int, side: int) -> bytes:
    """A square PPM image with detail at every scale, as a photograph has."""
    from scipy.ndimage import zoom

    rng = np.random.default_rng(seed)
    tile = np.zeros((4, 4, 3))
    while len(tile) < 1024:
        tile = zoom(tile, (2, 2, 1), order=1)
        detail = rng.laplace(size=(len(tile), len(tile), 1)) + rng.normal(0, 0.4, tile.shape)
        tile += detail * 80 / len(tile) ** 0.5
    pixels = np.clip(tile + 128, 0, 255).astype(np.uint8)
    repeats = side // len(tile) + 1
    return b"P6 %d %d 255\n" % (side, side) + np.tile(pixels, (repeats, repeats, 1))[:side, :side].tobytes()


def formula(seed: int, variables: int) -> bytes:
    """Random 3-SAT in DIMACS form, at the ratio of clauses to variables where it is hardest."""
    rng = random.Random(seed)
    clauses = round(4.26 * variables)
    lines = [f"p cnf {variables} {clauses}"]
    for _ in range(clauses):
        literals = [rng.choice((-1, 1)) * variable for variable in rng.sample(range(1, variables + 1), 3)]
        lines.append(" ".join(map(str, [*literals, 0])))
    return _lines(lines)


def records(seed: int, count: int) -> bytes:
    """An indented JSON array of nested objects."""
    rng = random.Random(seed)
    sentences = [line.strip() for line in text(seed, 2_000_000).decode(errors="ignore").splitlines()]
    keys = _words(rng, 300)

    def value(depth: int) -> object:
        kind = rng.randrange(10 if depth else 7)
        if kind < 3:
            return rng.choice(sentences)
        if kind < 7:
            return rng.choice((rng.randrange(10**6), round(rng.gauss(0, 100), 3), True, False, None))
        if kind < 8:
            return [value(depth - 1) for _ in range(rng.randrange(8))]
        return {key: value(depth - 1) for key in rng.sample(keys, rng.randrange(8))}

    objects = [{key: value(3) for key in keys[:8]} for _ in range(count)]
    return json.dumps(objects, indent=2, ensure_ascii=False).encode()


def lexicon(seed: int, count: int) -> bytes:
    """Sorted words that share beginnings and endings, one a line."""
    rng = random.Random(seed)
    stems, endings = _words(rng, count // 4), _words(rng, 200)
    return _lines(sorted({rng.choice(stems) + rng.choice(endings) for _ in range(count)}))


def points(seed: int, count: int) -> bytes:
    """Normally distributed points in six dimensions, in Qhull's format."""
    rng = random.Random(seed)
    rows = (" ".join(f"{rng.gauss(0, 1):.9f}" for _ in range(6)) for _ in range(count))
    return _lines(["6", str(count), *rows])


def _words(rng: random.Random, count: int) -> list[str]:
    syllables = ["".join(letters) for letters in itertools.product("bcdfghklmnprstvw", "aeiou", ["", *"nrs"])]
    return ["".join(rng.choices(syllables, k=rng.randint(1, 4))) for _ in range(count)]


def _lines(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
