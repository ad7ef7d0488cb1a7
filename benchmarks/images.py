"""A study on generated images with a planted bias: does it halve the gap and stay useful?

Each image has stripes whose direction hints at the label, and a tint that gives the group away.
One group has the favourable label more often, so an unpenalised network learns to use the tint.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from fairtune.api.studies import tune


def write_images(folder: Path, rows: int, size: int = 32) -> pd.DataFrame:
    """Write the images into ``folder``, and return their table."""
    random = np.random.default_rng(0)
    group = random.random(rows) < 0.5
    label = random.random(rows) < np.where(group, 0.7, 0.3)
    upright = 1 / (1 + np.exp(-(np.where(label, 1.0, -1.0) + random.normal(0, 1.1, rows))))
    for row in range(rows):
        wave = np.sin(np.arange(size) * np.pi / 4 + random.uniform(0, 2 * np.pi))
        stripes = upright[row] * wave[None, :] + (1 - upright[row]) * wave[:, None]
        tint = np.array([25, 0, -25]) * (1 if group[row] else -1)
        pixels = 128 + 70 * stripes[..., None] + tint + random.normal(0, 10, (size, size, 3))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{row}.png")
    return pd.DataFrame(
        {
            "file": [f"{row}.png" for row in range(rows)],
            "sex": np.where(group, "warm", "cool"),
            "approved": np.where(label, "yes", "no"),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=8000)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--limit", type=float, default=0.2)
    parser.add_argument("--pretrained", action="store_true")
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        frame = write_images(Path(scratch), options.rows)
        frame["file"] = [str(Path(scratch, name)) for name in frame["file"]]
        started = time.monotonic()
        result = tune(
            frame,
            target="approved",
            favourable="yes",
            sensitive=["sex"],
            limit=options.limit,
            image="file",
            image_size=32,
            width=options.width,
            pretrained=options.pretrained,
            baseline_trials=2,
            sweep_trials=8,
            constrained_trials=4,
            workers=options.workers,
        ).to_json()
    print(f"{result['verdict']} in {time.monotonic() - started:.0f} s")
    for name in ("baseline", "selected"):
        figures = result[name]["holdout"]
        print(f"{name}: accuracy {figures['accuracy']:.3f}, dp_gap {figures['dp_gap']:.3f}")


if __name__ == "__main__":
    main()
