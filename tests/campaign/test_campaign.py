"""A quick slice of ``benchmarks/campaign.py``."""

import pytest

from tests.campaign import families
from tests.campaign.cases import WARNED, WRONG, verdict

SLICE = [*families.SVM]
SEEDS = range(16)


@pytest.mark.parametrize("family", SLICE)
def test_no_verdict_is_wrong(family):
    verdicts = [verdict(families.case_of(family, seed)) for seed in SEEDS]
    assert [seed for seed in SEEDS if verdicts[seed] == WRONG] == []
    assert verdicts.count(WARNED) <= len(SEEDS) // 2
