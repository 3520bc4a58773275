"""What stages spend seconds importing. A server imports it once, and forks itself for each stage.

Nothing here may compute or look for a GPU: neither OpenMP's threads nor CUDA survive a fork.
"""

import gc

import dvclive  # noqa: F401
import h5py  # noqa: F401
import matplotlib.figure  # noqa: F401
import pydantic.dataclasses  # noqa: F401
import safetensors.torch  # noqa: F401
import torch.utils.tensorboard  # noqa: F401

gc.freeze()  # or each stage's collector would go through all of it, and so copy it
