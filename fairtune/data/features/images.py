"""Loading a column of image paths."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fairtune import size_limits
from fairtune.errors import InputError
from fairtune.tables.column import Column

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP")


def load_images(column: Column, size: int, folder: Path | None) -> NDArray[np.uint8]:
    """Return (n, 3, size, size): each image as RGB, scaled and cropped to its central square.

    Paths are relative to ``folder``, or else to the file that names them.
    """
    try:
        from PIL import Image, ImageOps
    except ImportError as error:
        raise InputError("data.image needs Pillow. Run `pip install pillow`.") from error
    size_limits.enforce(
        len(column) * 3 * size**2,
        size_limits.IMAGE_BYTES,
        "bytes of images",
        column.source.name,
        "Lower data.image_size, or use fewer rows.",
    )
    if (column.codes < 0).any():
        raise InputError(f"{column.at(column.codes < 0)}. Give every row an image.")
    images = np.empty((len(column), 3, size, size), np.uint8)
    names = column.texts.to_pylist()
    for row, (code, position) in enumerate(zip(column.codes, column.positions, strict=True)):
        path = (folder or column.source.piece_of(position)[0].folder or Path()) / names[code]
        try:
            with Image.open(path, formats=_FORMATS) as image:
                pixels = image.width * image.height
                size_limits.enforce(
                    pixels, size_limits.IMAGE_PIXELS, "pixels", "it", "Scale it down"
                )
                upright = ImageOps.exif_transpose(image).convert("RGB")
            images[row] = np.asarray(ImageOps.fit(upright, (size, size))).transpose(2, 0, 1)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(
                f"{column.at(np.arange(len(column)) == row)}, but {path} can't be read as an "
                f"image: {getattr(error, 'strerror', None) or error}. Correct the path or the file."
            ) from error
    return images
