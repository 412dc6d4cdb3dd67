"""A quick slice of ``benchmarks/campaign.py``."""

import pytest

from tests.campaign import families
from tests.campaign.cases import WARNED, WRONG, verdict

SEEDS = range(20)


@pytest.mark.parametrize("family", families.FAMILIES)
def test_no_verdict_is_wrong(family):
    verdicts = [verdict(families.case_of(family, seed)) for seed in SEEDS]
    assert [seed for seed in SEEDS if verdicts[seed] == WRONG] == []
    assert verdicts.count(WARNED) <= (len(SEEDS) // 2 if family in families.SVM else 0)
