"""Small pictures for web pages, made with Pillow: matplotlib would take a second to load."""

import base64
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image as Pillow
from PIL import ImageColor, ImageDraw, ImageFont

from neurovasc.report.cuts import EDGES, Plane

Picture = Pillow.Image


def grey(values: np.ndarray, window: tuple[float, float]) -> Picture:
    """An 8-bit picture of a 2D array; NaN is black."""
    low, high = window
    scaled = (values.astype(np.float32) - low) * (255 / max(high - low, 1e-6))
    return Pillow.fromarray(np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8))


def rim(mask: np.ndarray, width: int = 2) -> np.ndarray:
    """The pixels just outside a 2D mask, so that its outline hides none of it."""
    wider = mask.copy()
    for _ in range(width):
        padded = np.pad(wider, 1)
        wider |= padded[2:, 1:-1] | padded[:-2, 1:-1] | padded[1:-1, 2:] | padded[1:-1, :-2]
    return wider & ~mask


def overlay(mask: np.ndarray, colour: str, opacity: float = 1.0) -> Picture:
    """A picture that is ``colour`` on a 2D mask and clear elsewhere."""
    picture = Pillow.fromarray(mask.astype(np.uint8))
    picture.putpalette([0, 0, 0, 0, *ImageColor.getrgb(colour), round(255 * opacity)], "RGBA")
    return picture


def mark_sides(picture: Picture, plane: Plane, title: str = "") -> Picture:
    """Letter the patient's sides on the picture's edges, and a title in its corner, in place."""
    draw = ImageDraw.Draw(picture)
    font = ImageFont.load_default(max(20 if title else 12, picture.width // 26))
    places = (4, "lm"), (picture.width - 4, "rm")
    for letter, (x, anchor) in zip(EDGES[plane], places, strict=True):
        at = x, picture.height / 2
        draw.text(at, letter, "white", font, anchor, stroke_width=1, stroke_fill="black")
    if title:
        draw.rectangle([0, 0, draw.textlength(title, font) + 8, 25], "black")
        draw.text((4, 1), title, "white", font)
    return picture


def data_url(picture: Picture, kind: str = "png", **options: Any) -> str:
    """The picture as an address that holds it, for a page that needs no other file."""
    buffer = BytesIO()
    picture.save(buffer, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
