"""Remembers what the frozen layers gave, so that a frame costs its full price only once."""

from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor


class FeatureCache:
    """Features by key. Once full it takes no more: training draws at random, so none is worth evicting."""

    def __init__(self, capacity_bytes: int = 1 << 30) -> None:
        self._free_bytes = capacity_bytes
        self._features: dict[Hashable, Tensor] = {}

    def get(
        self, keys: Sequence[Hashable], compute: Callable[[list[int]], Tensor], device: torch.device
    ) -> Tensor:
        """One row per key. `compute` gives the rows at the places in `keys` that it is asked for."""
        missing = {key: place for place, key in enumerate(keys) if key not in self._features}
        fresh = dict(zip(missing, compute(list(missing.values())), strict=True)) if missing else {}
        for key, row in fresh.items():
            if row.nbytes <= self._free_bytes:
                self._features[key] = row.to("cpu", copy=True)
                self._free_bytes -= row.nbytes
        return torch.stack([fresh[key] if key in fresh else self._features[key].to(device) for key in keys])
