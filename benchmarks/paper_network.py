"""The cross-version paper's network as plain torch layers, for one patch at a time."""

import torch
from torch import Tensor, nn

from xvrep_nb.learning.networks import Network

LAYOUTS = (torch.contiguous_format, torch.channels_last)  # Which is faster depends on the processor.


class PlainNetwork(nn.Module):
    """It shares its weights and statistics with one of our networks, so that training one trains both."""

    def __init__(self, network: Network, layout: torch.memory_format) -> None:
        super().__init__()
        self.network = network.to(memory_format=layout)
        self.layout = layout
        self.layers = nn.Sequential()
        for index, row in enumerate(network.architecture.layers):
            if row.kind == "pool":
                self.layers.append(nn.MaxPool2d(row.kernel, row.stride))
                continue
            own = network.convolutions[str(index)]
            convolution = nn.Conv2d(own.in_channels, row.channels, row.kernel, row.stride, (0, row.padding))
            convolution.weight, convolution.bias = own.weight, own.bias
            dropout = [nn.Dropout(network.architecture.dropout)] if row.kind == "dense" else []
            self.layers.extend([*dropout, convolution, nn.LeakyReLU(0.2, inplace=True), network.norms[str(index)]])
        self.layers.extend([nn.Flatten(), nn.Dropout(network.architecture.dropout), network.output])

    def forward(self, patches: Tensor) -> Tensor:
        """From HCQT patches (patches, 5, 252, 201) to unit vectors (patches, 128)."""
        x = (patches.mT - self.network.mean) / self.network.deviation
        return nn.functional.normalize(self.layers(x.contiguous(memory_format=self.layout)))
