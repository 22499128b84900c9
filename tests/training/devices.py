"""The devices that a test of training runs on. Compiling for a CPU is slow."""

import pytest
import torch

no_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
CUDA = pytest.param("cuda", marks=[pytest.mark.cuda, no_gpu])
DEVICES = ["cpu", CUDA]
COMPILING_DEVICES = [pytest.param("cpu", marks=pytest.mark.slow), CUDA]
