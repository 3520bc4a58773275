"""All that a run needs to go on from where it was, in one safetensors file."""

import copy
import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from rlcap.errors import UserError
from rlcap.files import atomic, check_format
from rlcap.settings.runs import Run
from rlcap.training.history import History

FORMAT = 1


class TrainingState:
    """No random state is here: the loop seeds each step afresh."""

    def __init__(self, networks: nn.ModuleDict, run: Run) -> None:
        self.networks = networks
        # What is validated and kept: a running average of the weights, or the weights themselves.
        self.averaged = copy.deepcopy(networks) if run.average > 0 else networks
        for layer in self.averaged.modules():
            if isinstance(layer, nn.RNNBase):
                layer.flatten_parameters()  # a copy loses the layout that cuDNN wants
        self.best = copy.deepcopy(networks)
        self.optimizer = torch.optim.AdamW(
            networks.parameters(), run.lr, weight_decay=run.weight_decay, fused=True
        )
        self.memory: dict[str, Tensor] = {}
        self.history = History()

    def _modules(self) -> nn.ModuleDict:
        modules = nn.ModuleDict({"networks": self.networks, "best": self.best})
        if self.averaged is not self.networks:
            modules["averaged"] = self.averaged
        return modules

    def save(self, path: Path) -> None:
        tensors = {f"weights/{name}": t for name, t in self._modules().state_dict().items()}
        tensors |= {f"memory/{name}": t for name, t in self.memory.items()}
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{name}": t for name, t in moments.items()}
        metadata = {"format": str(FORMAT), "history": json.dumps(asdict(self.history))}
        try:
            with atomic(path) as partial:
                save_file({name: t.cpu() for name, t in tensors.items()}, partial, metadata)
        except SafetensorError as error:
            raise UserError(f"{path}: cannot be written: {error}") from None

    def load(self, path: Path) -> None:
        """Nothing, if there is no such file."""
        try:
            with safe_open(path, "pt") as file:
                metadata, names = file.metadata(), file.keys()
                tensors = {name: file.get_tensor(name).clone() for name in names}
        except FileNotFoundError:
            return
        except SafetensorError as error:
            raise UserError(f"{path}: damaged ({error}); delete it to start afresh") from None
        check_format(path, int(metadata["format"]), FORMAT)

        def under(prefix: str) -> dict[str, Tensor]:
            return {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}

        self._modules().load_state_dict(under("weights/"))
        parameters = list(self.networks.parameters())
        self.memory = {name: t.to(parameters[0].device) for name, t in under("memory/").items()}
        moments = {index: under(f"optimizer/{index}/") for index in range(len(parameters))}
        state = {index: values for index, values in moments.items() if values}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        self.history = History(**json.loads(metadata["history"]))
