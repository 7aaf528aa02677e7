"""Near-copies and outliers to plant in a real table, in texts or in images."""

import io
import string

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance


def table_copies(table: pd.DataFrame, rows: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """In turn: the same row; numbers off by 1% and by 3% of their spread; one cell replaced."""
    copies = table.iloc[rows].reset_index(drop=True)
    way, edited = np.arange(len(rows)) % 4, rng.integers(table.shape[1], size=len(rows))
    for at, (name, column) in enumerate(table.items()):
        if _is_measured(column):
            spread = np.array([0, 0.01, 0.03, 0])[way] * column.std()
            copies[name] += rng.normal(size=len(rows)) * spread
        chosen = (way == 3) & (edited == at)
        copies.loc[chosen, name] = rng.choice(column.to_numpy(), chosen.sum())
    return copies


def table_outliers(table: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """In turn: three numbers moved by 3 to 6 deviations; every cell uniform over its range."""
    rows = table.iloc[rng.integers(len(table), size=count)].reset_index(drop=True)
    measured = [name for name, column in table.items() if _is_measured(column)]
    moved = rng.random((count, len(measured))).argsort(axis=1) < 3
    uniform = np.arange(count) % 2 == 1
    for name, column in table.items():
        if name in measured:
            step = rng.uniform(3, 6, count) * rng.choice([-1, 1], count) * column.std()
            rows[name] += moved[:, measured.index(name)] * step
            rows.loc[uniform, name] = rng.uniform(column.min(), column.max(), uniform.sum())
        else:
            rows.loc[uniform, name] = rng.choice(np.asarray(column.unique()), uniform.sum())
    return rows


def _is_measured(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and column.nunique() > 2


def text_copies(texts: list[str], rng: np.random.Generator) -> list[str]:
    """In turn: case and spacing; punctuation; a typo in each 60 letters; one word left out."""

    def typos(text: str) -> str:
        letters = list(text)
        for at in rng.integers(len(text), size=1 + len(text) // 60):
            letters[at] = rng.choice(list(string.ascii_lowercase))
        return "".join(letters)

    def shorter(text: str) -> str:
        words = text.split()
        return " ".join(np.delete(words, rng.integers(len(words))))

    ways = [
        lambda text: "  " + text.upper().replace(" ", "  "),
        lambda text: text.translate(str.maketrans("", "", string.punctuation)) + "!",
        typos,
        shorter,
    ]
    return [ways[at % 4](text) for at, text in enumerate(texts)]


def text_outliers(foreign: list[str], count: int, rng: np.random.Generator) -> list[str]:
    """Texts of other collections, and for every fourth, random letters and digits."""
    signs = list(string.ascii_lowercase + string.digits + "      ")
    return [
        "".join(rng.choice(signs, 60)) if at % 4 == 3 else foreign[rng.integers(len(foreign))]
        for at in range(count)
    ]


def image_copies(images: np.ndarray) -> np.ndarray:
    """In turn: JPEG at quality 75 and 40; shrunk to 3/4 and back; 5% brighter."""

    def saved(image: Image.Image, quality: int) -> Image.Image:
        image.save(file := io.BytesIO(), "JPEG", quality=quality)
        return Image.open(file)

    ways = [
        lambda image: saved(image, 75),
        lambda image: saved(image, 40),
        lambda image: image.resize((image.width * 3 // 4,) * 2).resize(image.size),
        lambda image: ImageEnhance.Brightness(image).enhance(1.05),
    ]
    return np.stack([ways[at % 4](Image.fromarray(image)) for at, image in enumerate(images)])


def image_outliers(foreign: list[np.ndarray], count: int, rng: np.random.Generator) -> np.ndarray:
    """In turn: an image of each other collection; coloured blocks, as in a damaged file."""
    sources = [
        *foreign,
        rng.integers(256, size=(count, 8, 8, 3), dtype=np.uint8).repeat(4, 1).repeat(4, 2),
    ]
    chosen = [sources[at % len(sources)] for at in range(count)]
    return np.stack([source[rng.integers(len(source))] for source in chosen])
