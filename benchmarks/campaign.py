"""svmqp's verdicts on tiny seeded problems, against an exact oracle.

    python benchmarks/campaign.py [COUNT] [--start N] [--family NAME]

Case N is seed N of a family, and the families take turns. NAME is a family or the start of one,
such as "svm". So `1 --start N --family NAME` repeats a case, and runs over different ranges of N
share none. The exit status is 1 if any verdict is wrong or any case crashes.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

from tqdm import tqdm

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.campaign.cases import VERDICTS, WRONG, verdict
from tests.campaign.families import FAMILIES, case_of

CRASHED = "crashed"
LEGEND = """right: certified, and within tol of the optimum.  proved: rightly said to have none.
assumed: a verdict with a stated assumption, which the oracle bears out.  warned: not certified."""


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("count", nargs="?", type=int, default=2900)
    parser.add_argument("--start", type=int, default=0)
    parser.add_argument("--family", default="")
    arguments = parser.parse_args()
    names = [name for name in FAMILIES if name.startswith(arguments.family)]
    if not names:
        parser.error(f"the families are {', '.join(FAMILIES)}")

    seeds = {name: defaultdict(list) for name in names}
    for seed in tqdm(range(arguments.start, arguments.start + arguments.count), unit="case"):
        name = names[seed // 2 % len(names)]  # in pairs, for short decimals and full floats
        try:
            found = verdict(case_of(name, seed))
        except Exception as error:
            found = CRASHED
            tqdm.write(f"{name} {seed}: {error!r}")
        seeds[name][found].append(seed)

    columns = (*VERDICTS, CRASHED)
    print(f"{'family':22}" + "".join(f"{column:>9}" for column in columns) + "  failing seeds")
    for name, found in seeds.items():
        failing = " ".join(map(str, found[WRONG] + found[CRASHED]))
        print(f"{name:22}" + "".join(f"{len(found[c]):9}" for c in columns) + f"  {failing}")
    totals = {c: sum(len(found[c]) for found in seeds.values()) for c in columns}
    print(f"{'all':22}" + "".join(f"{total:9}" for total in totals.values()))
    print(LEGEND)
    return int(totals[WRONG] + totals[CRASHED] > 0)


if __name__ == "__main__":
    sys.exit(main())
