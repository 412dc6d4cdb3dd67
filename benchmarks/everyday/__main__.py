"""Print svmqp's time and memory over its peers' on everyday work.

    python -m benchmarks.everyday [PART ...] [--larger]

With --larger, each kind of work that can grow is ten times its size.
"""

import argparse
import importlib

from benchmarks.svm_problems import header
from benchmarks.svm_problems import row as print_row

PARTS = ("classes", "binary", "models", "programs")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--larger", action="store_true")
    arguments = parser.parse_args()
    header("work", "setting", "peer", "svmqp", "peer's", "ratio", "target", "MB, over the peer's")
    for part in arguments.parts or PARTS:
        for row in importlib.import_module(f"benchmarks.everyday.{part}").rows(arguments.larger):
            ratio = float(row.ours / row.theirs)
            target = (
                "" if row.target is None else f"{row.target:g}" + ", missed" * (ratio > row.target)
            )
            costs = (f"{cost:.3g} {row.unit}" for cost in (row.ours, row.theirs))
            print_row(*row[:3], *costs, f"{ratio:.2f}", target, _memory(*row.memory))


def _memory(ours=None, theirs=None):
    """Under a few MB, the heap's free space decides, so there is no ratio."""
    if ours is None:
        return ""
    return f"{ours:.0f} / {theirs:.0f}" + (f" = {ours / theirs:.2f}" if theirs >= 3 else "")


if __name__ == "__main__":
    main()
