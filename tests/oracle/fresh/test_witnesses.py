"""Each witness shows its port's harm, and clears the literal step and the right ports."""

import pytest

from sparseref import steps

from . import HARMFUL, RIGHT

MATERIAL = 1e-2
ROUNDING = 1e-5


def test_the_set_covers_every_step():
    assert len(HARMFUL) == 52
    assert len(RIGHT) == 16
    covered = {port.step for port in HARMFUL.values()}
    assert len(covered) == 13
    assert covered == {port.step for port in RIGHT.values()}


@pytest.mark.parametrize("name", HARMFUL)
def test_the_port_does_harm(name):
    port = HARMFUL[name]
    assert port.make().__doc__
    assert port.witness(port.make()) > MATERIAL


@pytest.mark.parametrize("name", HARMFUL)
def test_the_literal_step_does_none(name):
    port = HARMFUL[name]
    assert port.witness(getattr(steps, port.step)) < ROUNDING


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_port_does_none(name):
    right = RIGHT[name]
    for port in HARMFUL.values():
        if port.step == right.step:
            assert port.witness(right.make()) < ROUNDING
