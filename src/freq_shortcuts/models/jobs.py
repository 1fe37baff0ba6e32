"""Long work as small jobs, each stored as it ends, so that a killed run loses only one."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from freq_shortcuts.base.errors import InputError
from freq_shortcuts.base.fingerprints import fingerprint
from freq_shortcuts.base.storage import read_tensors, write_tensors
from freq_shortcuts.base.version import VERSION
from freq_shortcuts.models.evaluator import Evaluator

Job = Callable[..., dict[str, Tensor]]  # takes an evaluator, then the arguments of one task


@dataclass
class JobRunner:
    """`evaluations` counts what the results cost, whether computed now or found in `cache`."""

    evaluator: Evaluator
    cache: Path | None = None
    evaluations: int = 0

    def map(self, job: Job, tasks: Iterable[tuple[Any, ...]]) -> Iterator[dict[str, Tensor]]:
        for arguments in tasks:
            yield self.run(job, *arguments)

    def run(self, job: Job, *arguments: Any) -> dict[str, Tensor]:
        path = self._path(job, arguments)
        result = _stored(path)
        if result is None:
            before = self.evaluator.evaluations
            result = job(self.evaluator, *arguments)
            result["evaluations"] = torch.tensor(self.evaluator.evaluations - before)
            if path:
                write_tensors(path, "job", result)
        self.evaluations += int(result.pop("evaluations"))
        return result

    def _path(self, job: Job, arguments: tuple[Any, ...]) -> Path | None:
        if self.cache is None or self.evaluator.fingerprint is None:
            return None
        key = fingerprint(VERSION, self.evaluator.fingerprint, job.__qualname__, arguments)
        return self.cache / f"{job.__name__}-{key}.safetensors"


def _stored(path: Path | None) -> dict[str, Tensor] | None:
    try:
        return read_tensors(path, "job")[0] if path else None
    except InputError:
        return None
