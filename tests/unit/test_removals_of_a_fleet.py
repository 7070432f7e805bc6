"""fleet/removals.py."""

import pytest

from addonctl.fleet.removals import Need, Removals, decide


def after(*rounds):
    """Each round has a need for each cluster. An edit of the Fleet comes before the first."""
    removals = Removals("enabled")
    for needs in rounds:
        removals = decide(removals, "disabled", {f"c{n}": need for n, need in enumerate(needs)}, None, 20, 0)
    return len(removals.held), len(removals.allowed)


@pytest.mark.parametrize("stale", range(1, 6))
def test_a_report_from_an_earlier_removal_does_not_hide_a_mass_edit(stale):
    assert after([Need.NONE] * stale + [Need.LIKELY] * (5 - stale), [Need.ASKING] * 5) == (5, 0)


def test_a_cluster_whose_report_comes_late_joins_those_that_are_held():
    assert after([Need.ASKING] * 5 + [Need.NONE] * 2, [Need.ASKING] * 7) == (7, 0)


def test_an_edit_is_not_held_if_few_of_its_clusters_have_the_addon():
    assert after([Need.UNKNOWN] * 9, [Need.ASKING] * 4 + [Need.NONE] * 5) == (0, 4)
