"""Training the oblong network at the paper's size: its speed beside plain float32 torch layers, and its memory.

    python benchmarks/singing_network.py            clips a second of processor time
    python benchmarks/singing_network.py VOCALSET   peak memory of two training steps on that whole set

Set XVREP_PRECISION=float32 to measure without bfloat16.
"""

import copy
import resource
import sys
import time
from dataclasses import replace

import torch
from torch import nn

from xvrep_nb.learning.devices import fast_precision, seeded
from xvrep_nb.singing.blocks import Block
from xvrep_nb.singing.extractors import Extractor
from xvrep_nb.singing.networks import SingingNetwork
from xvrep_nb.singing.recipes import RECIPES
from xvrep_nb.singing.vocalset import vocalset

PAPER = RECIPES["paper"]


def clips_a_second(network: nn.Module, batch: torch.Tensor, *, fast: bool, steps: int) -> float:
    """The rate of the quickest of some training steps, after one to warm up."""
    optimiser, targets, spent = torch.optim.Adam(network.parameters(), 1e-4), torch.arange(len(batch)) % 10, []
    for _ in range(steps + 1):
        start = time.process_time()
        with fast_precision(batch.device) if fast else torch.autocast("cpu", enabled=False):
            loss = nn.functional.cross_entropy(network(batch), targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        spent.append(time.process_time() - start)
    return len(batch) / min(spent[1:])


def speed(steps: int = 2) -> dict[str, float]:
    """Clips a second of both networks on Multi-2, and how far their float32 outputs differ in training mode."""
    with seeded(0):
        ours, batch = SingingNetwork((3, 1024, 259), 10, PAPER), torch.randn(PAPER.group, 3, 1024, 259)
    plain = copy.deepcopy(ours)
    plain.blocks = nn.Sequential(*(layer.plain() if isinstance(layer, Block) else layer for layer in plain.blocks))
    outputs = []
    for network in (ours, plain):
        for layer in network.modules():
            layer.training = not isinstance(layer, nn.Dropout)
        with torch.no_grad():
            outputs.append(network(batch[:2]))
    return {
        "reference": clips_a_second(plain.train(), batch, fast=False, steps=steps),
        "ours": clips_a_second(ours.train(), batch, fast=True, steps=steps),
        "difference": float((outputs[0] - outputs[1]).abs().max()),
    }


def memory(folder: str) -> dict[str, float]:
    """Prepare every clip, train for two batches, and extract the features of one."""
    clips = vocalset(folder)
    Extractor("Multi-2", recipe=replace(PAPER, epochs=0, steps=2)).fit(clips).transform(clips[: PAPER.batch])
    return {"clips": len(clips), "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}


if __name__ == "__main__":
    print(memory(sys.argv[1]) if len(sys.argv) > 1 else speed())
