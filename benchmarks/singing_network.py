"""Training the oblong network at the paper's size: its speed beside plain float32 torch layers, and its memory.

python benchmarks/singing_network.py VOCALSET   The peak memory of two training steps on that whole set
"""

import copy
import resource
import sys
from dataclasses import replace

import torch
from common import timed
from torch import nn

from xvrep_nb.learning.devices import has_bfloat16, seeded
from xvrep_nb.singing.blocks import Block
from xvrep_nb.singing.extractors import Extractor
from xvrep_nb.singing.networks import SingingNetwork
from xvrep_nb.singing.recipes import RECIPES
from xvrep_nb.singing.vocalset import vocalset

PAPER = RECIPES["paper"]


def _step(network: nn.Module, batch: torch.Tensor, *, bfloat16: bool) -> float:
    optimiser = torch.optim.Adam(network.train().parameters(), 1e-4)
    targets = torch.arange(len(batch)) % 10

    def step() -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            loss = nn.functional.cross_entropy(network(batch), targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    step()
    return timed(step)[0]


def training_step() -> tuple[dict[str, float], float, int, float]:
    """Our seconds by precision, the reference's, the clips in the batch, and how far the float32 outputs differ."""
    with seeded(0):
        ours = SingingNetwork((3, 1024, 259), 10, PAPER)
        batch = torch.randn(PAPER.group, 3, 1024, 259)
    plain = copy.deepcopy(ours)
    plain.blocks = nn.Sequential(*(layer.plain() if isinstance(layer, Block) else layer for layer in plain.blocks))
    outputs = []
    for network in (ours, plain):
        for layer in network.modules():
            layer.training = not isinstance(layer, nn.Dropout)
        with torch.no_grad():
            outputs.append(network(batch[:2]))
    precisions = {"float32": False} | ({"bfloat16": True} if has_bfloat16(batch.device) else {})
    seconds = {name: _step(ours, batch, bfloat16=chosen) for name, chosen in precisions.items()}
    return seconds, _step(plain, batch, bfloat16=False), len(batch), float((outputs[0] - outputs[1]).abs().max())


def memory(folder: str) -> dict[str, float]:
    """Prepare every clip, train for two batches, and extract the features of one."""
    clips = vocalset(folder)
    Extractor("Multi-2", recipe=replace(PAPER, epochs=0, steps=2)).fit(clips).transform(clips[: PAPER.batch])
    return {"clips": len(clips), "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}


if __name__ == "__main__":
    print(memory(sys.argv[1]) if len(sys.argv) > 1 else __doc__)
