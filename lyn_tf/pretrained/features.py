"""Features as training sees them: a vector and some regions an image, wherever they lie."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from lyn_tf.data.features import with_whole

STATISTICS_SAMPLE = 4096


class ImageBatch(NamedTuple):
    vector: np.ndarray  # [B, width], the whole image
    regions: np.ndarray  # [B, R, width]
    region_mask: np.ndarray  # [B, R], false where an image has fewer regions


@dataclass(frozen=True)
class Features:
    """`load(i)` gives image i's rows, [1 + regions, width]. Row 0 describes the whole image.

    Images with the same entry in `contents` are the same picture. `whole`, if given, holds each
    image's row 0, which is all that a neighbor needs.
    """

    load: Callable[[int], np.ndarray]
    contents: Sequence[object]
    whole: np.ndarray | None = None

    @classmethod
    def from_array(cls, array: np.ndarray) -> Self:
        """Takes [images, width] or [images, regions, width], in memory or mapped."""
        if array.ndim not in (2, 3):
            raise ValueError(f"`features` must have 2 or 3 axes, but has shape {array.shape}")
        return cls(lambda index: with_whole(array[index]), range(len(array)))

    def __len__(self) -> int:
        return len(self.contents)

    @property
    def width(self) -> int:
        return self.load(0).shape[1]

    def vectors(self, indices: Sequence[int] | np.ndarray) -> np.ndarray:
        if self.whole is not None:
            return self.whole[np.asarray(indices)]
        return np.stack([self.load(index)[0] for index in indices])

    def without_regions(self) -> "Features":
        """In memory, for a model that sees only the whole image. That stands in as one region."""
        whole = self.vectors(range(len(self)))
        return Features(lambda index: whole[[index, index]], self.contents, whole)

    def take(self, indices: Sequence[int]) -> "Features":
        return Features(
            lambda index: self.load(indices[index]),
            [self.contents[index] for index in indices],
            None if self.whole is None else self.whole[np.asarray(indices, int)],
        )

    def batch(self, indices: Iterable[int]) -> ImageBatch:
        images = [self.load(index) for index in indices]
        counts = np.array([len(rows) - 1 for rows in images])
        regions = np.zeros((len(images), counts.max(), images[0].shape[1]), images[0].dtype)
        for place, rows in enumerate(images):
            regions[place, : len(rows) - 1] = rows[1:]
        mask = np.arange(counts.max()) < counts[:, None]
        return ImageBatch(np.stack([rows[0] for rows in images]), regions, mask)

    def chunks(self, size: int) -> Iterator[range]:
        for start in range(0, len(self), size):
            yield range(start, min(start + size, len(self)))

    @cached_property
    def statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviation of each feature, [2, width]: of vectors, then of regions."""
        sums, squares = np.zeros((2, 2, self.width))
        counts = np.zeros((2, 1))
        for index in np.linspace(0, len(self) - 1, min(STATISTICS_SAMPLE, len(self))).astype(int):
            for kind, rows in enumerate(np.split(self.load(index).astype(np.float64), [1])):
                sums[kind] += rows.sum(0)
                squares[kind] += np.square(rows).sum(0)
                counts[kind] += len(rows)
        mean = sums / counts
        deviation = np.sqrt(np.maximum(squares / counts - mean**2, 0))
        # A feature that hardly varies in training must not be blown up when it does vary later.
        floor = 0.1 * deviation.mean(axis=1, keepdims=True)
        deviation = np.maximum(deviation, np.where(floor > 1e-7, floor, 1))
        return mean.astype(np.float32), deviation.astype(np.float32)
