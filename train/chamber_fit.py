"""Fits the chamber network to the outlined stills of normal hearts."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import cross_entropy

from engine.networks.chamber import CLASSES, ChamberNet
from engine.preprocess import equalise
from engine.specs import HEART_SIZE, OUTLINE_SIZE, ChamberSpec
from stream.frames import Array
from train import geometry
from train.geometry import log_uniform
from train.loop import Task, fit
from train.style import restyle

Outlined = tuple[Array, Array]  # a heart cut, and its mask in levels 0, 85, 170 and 255


class OutlinedSamples:
    """Shapes vary far more than among normal hearts, since the network must outline the others too."""

    def __init__(self, stills: list[Outlined]) -> None:
        self._stills = [
            (cut, np.eye(CLASSES, dtype=np.uint8)[(mask.astype(int) + 42) // 85] * 255)
            for cut, mask in stills
        ]

    def __call__(self, rng: Generator) -> tuple[Array, Array]:
        cut, classes = self._stills[rng.integers(len(self._stills))]
        zoom = log_uniform(rng, 0.75, 1.3)
        stretch = (zoom * log_uniform(rng, 0.8, 1.35), zoom)
        points = geometry.move(
            geometry.grid(HEART_SIZE),
            degrees=rng.normal(0, 8),
            zoom=stretch,
            pivot=0.15,
            shift=rng.normal(0, 0.03, 2),
        )
        points = geometry.bend(rng, points, rng.uniform(0, 0.035), int(rng.integers(3, 7)))
        picture = geometry.look_up(cut, geometry.fold_into_fan(points))
        if rng.random() < 0.2:
            picture *= geometry.pointed_mask(rng, HEART_SIZE)
        target = cv2.resize(
            geometry.look_up(classes, points, cv2.BORDER_REPLICATE), (OUTLINE_SIZE, OUTLINE_SIZE)
        )
        return equalise(restyle(rng, picture) if rng.random() < 0.7 else picture)[None], target.transpose(
            2, 0, 1
        )


class ChamberTask(Task):
    def __init__(self, stills: list[Outlined], steps: int, seed: int) -> None:
        super().__init__(OutlinedSamples(stills), steps=steps, batch=32, rate=5e-3, seed=seed)
        self.net = ChamberNet(ChamberSpec())
        self.to(memory_format=torch.channels_last)

    def training_step(self, batch: Any, _: int) -> Tensor:
        pictures, targets = (part.float() / 255 for part in batch)
        loss = cross_entropy(self.net.logits(pictures), targets)
        self.log("loss", loss, prog_bar=True)
        return loss


def fit_chamber(
    stills: list[Outlined], steps: int, seed: int, checkpoint: Path, *, progress: bool = True
) -> ChamberNet:
    torch.manual_seed(seed)
    task = ChamberTask(stills, steps, seed)
    fit(task, checkpoint, progress=progress)
    return task.net
