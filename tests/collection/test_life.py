"""A few short lives. `life.py` says how to live more."""

import pytest
from collection.albums import run_exiftool
from collection.life import Life


@pytest.mark.parametrize(
    ("seed", "steps"),
    [
        (1, 80),
        pytest.param(5, 80, marks=[pytest.mark.slow, pytest.mark.ci]),
        *(pytest.param(s, 200, marks=pytest.mark.slow) for s in (20, 21)),
    ],
)
def test_nothing_that_the_owner_decided_is_lost_or_overridden(seed, steps):
    run_exiftool("-ver")
    done = Life(seed).live(steps)
    assert all(done[action] for action in ("answer", "apply", "edit_a_label", "undo", "kill"))
