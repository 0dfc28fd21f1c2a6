"""GPUs that do not work. They are played by the CPU, which fails where they would."""

import onnxruntime
import pytest

from app.live import LiveBundles
from app.metrics import Board, Metrics
from app.settings import Settings
from ranker.bundle import network
from ranker.bundle.bundle import load_bundle
from ranker.errors import AhaError, BundleError
from scripts import gpu_check


@pytest.fixture
def gpu(monkeypatch):
    """Call it with the step that fails, "load" or "run", and for which model. None stands for all."""
    faults = []

    class Session(onnxruntime.InferenceSession):
        def __init__(self, path, options, providers, **others):
            super().__init__(path, options, providers=[network.CPU], **others)
            self.cuda, self.name = len(providers) > 1, path.rpartition("/")[2]
            self.attempt("load")

        def attempt(self, step):
            if self.cuda and {(step, None), (step, self.name)} & set(faults):
                raise RuntimeError("no kernel image\nis available")

        def get_providers(self):
            return [network.CUDA] * self.cuda + [network.CPU]

        def run(self, *arguments):
            self.attempt("run")
            return super().run(*arguments)

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [network.CUDA, network.CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load libcudnn"))
    monkeypatch.setattr(network, "_has_driver", lambda: True)
    network._cuda_fault.cache_clear()
    yield lambda *fault: faults.append(fault)
    network._cuda_fault.cache_clear()


def test_the_check_model_is_what_its_script_writes():
    assert network.GPU_CHECK.read_bytes() == gpu_check.model()


def test_a_gpu_that_works_is_taken_without_a_word(bundle, gpu, capsys):
    assert load_bundle(bundle.folder, "auto").device == "cuda"
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("fault", [("load", None), ("run", None), ("load", "network.onnx")])
def test_auto_passes_over_a_gpu_that_cannot_run_the_model(bundle, gpu, fault, caplog):
    gpu(*fault)
    assert load_bundle(bundle.folder, "auto").device == "cpu"
    assert "no kernel image" in caplog.text


@pytest.mark.parametrize("fault", [("run", None), ("load", "network.onnx"), ("run", "network.onnx")])
def test_cuda_blames_the_gpu_and_not_the_bundle(bundle, gpu, fault):
    gpu(*fault)
    with pytest.raises(AhaError, match=r"no kernel image is available.*AHA_DEVICE") as raised:
        load_bundle(bundle.folder, "cuda")
    assert not isinstance(raised.value, BundleError)


def test_a_service_checks_cuda_while_it_has_no_bundle(tmp_path, gpu):
    gpu("run", None)
    with pytest.raises(AhaError, match="libcudnn"):
        LiveBundles(Settings(models=tmp_path, device="cuda"), Metrics(Board(1), 0))
