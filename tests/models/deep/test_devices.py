import pytest
import torch

from reid.devices import choose_device, choose_precision
from reid.errors import ReidError


@pytest.fixture
def unusable_gpu(monkeypatch):
    """One is counted, as it is under an old driver, and starting it fails for real."""
    if torch.cuda.is_available():
        pytest.skip("this machine's GPU works")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    choose_device.cache_clear()
    yield
    choose_device.cache_clear()


def test_auto_passes_over_a_gpu_that_cannot_run_and_says_why(unusable_gpu, caplog):
    assert choose_device("auto").type == "cpu"
    assert "not using cuda:0" in caplog.text and "Install a build of torch" in caplog.text
    with pytest.raises(ReidError, match="cuda cannot be used"):
        choose_device("cuda")


def test_a_process_among_several_opens_its_own_gpu_alone(unusable_gpu, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    assert choose_device("auto", 2).type == "cpu"
    assert [line.split(": ")[0] for line in caplog.messages] == ["not using cuda:2"]
    with pytest.raises(ReidError, match="cuda:2 cannot be used"):
        choose_device("cuda", 2)


def test_a_named_device_that_is_missing_is_an_error():
    with pytest.raises(ReidError, match="cuda:99 is not on this machine"):
        choose_device("cuda:99")


@pytest.mark.parametrize(
    ("capability", "dtype"),
    [((6, 1), torch.float32), ((7, 5), torch.float16), ((9, 0), torch.bfloat16)],
)
def test_each_generation_of_gpu_gets_its_own_mixed_precision(monkeypatch, capability, dtype):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert choose_precision(torch.device("cuda"), "auto") == dtype
