"""Cases that `make test` leaves to `make test-long`."""

import pytest


def long(*cases):
    return [pytest.param(each, marks=pytest.mark.long) for each in cases]
