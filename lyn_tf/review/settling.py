"""Says when a tag needs no more answers."""

import numpy as np


def is_settled(confidences: np.ndarray, having: int, answers: list[bool]) -> bool:
    return len(answers) > 90
