"""Time and peak memory of ``read_dataset`` on a large CSV file, as ratios to ``pandas.read_csv``.

    python benchmarks/read_csv.py [ROWS]

The file has ten numeric features and a text label. Each reading runs in a fresh process, with
everything imported beforehand, and the better of two is kept.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from svmqp.io.data import read_dataset

BLOCK = 10_000


def measure(reader, path):
    """Seconds, and the growth of the peak resident size in MB (Linux counts it in kB)."""
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    reader(path)
    seconds = time.perf_counter() - start
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def main(rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(BLOCK, 10)).round(6)).add_prefix("x")
    table["kind"] = rng.choice(["yes", "no"], BLOCK)
    header, block = table.to_csv(index=False).split("\n", 1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.csv")
        with path.open("w") as stream:
            stream.writelines([header + "\n"] + [block] * (rows // BLOCK))
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            peer, ours = (
                np.min([pool.apply(measure, (reader, path)) for _ in range(2)], axis=0)
                for reader in (pd.read_csv, read_dataset)
            )
    print(f"pandas.read_csv  {peer[0]:5.2f} s  {peer[1]:5.0f} MB")
    print(f"read_dataset     {ours[0]:5.2f} s  {ours[1]:5.0f} MB")
    print(f"ratio            {ours[0] / peer[0]:5.2f}    {ours[1] / peer[1]:5.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
