import pytest
import torch

from ranker.bundle.encoding import empty_encoding
from training.models import recurrence
from training.models.architecture import HotelNetwork
from training.settings import Recipe


@pytest.mark.parametrize("embedding", [2, 8, 2 * recurrence.WIDEST_STATE])
@pytest.mark.parametrize("lengths", [[1], [3, 30, 1, 2, 17, 1, 30]], ids=str)
def test_the_compiled_gru_gives_torchs_states_and_gradients(monkeypatch, embedding, lengths):
    torch.manual_seed(0)
    settings = Recipe(changes=[f"network.embedding={embedding}", "network.embedding_scale=2"]).settings(500)
    network, events = HotelNetwork(empty_encoding(), 20, settings.network), torch.tensor(lengths)
    history = torch.randint(20, (len(lengths), max(lengths), 2))
    slopes = torch.randn(len(lengths), embedding)

    def states_and_gradients():
        states = network.read_sessions(history, events)
        weights = network.embedding.weight, *network.gru.parameters()
        return [states, *(gradient.to_dense() for gradient in torch.autograd.grad(states, weights, slopes))]

    with monkeypatch.context() as patch:
        patch.delattr(torch.nn.GRU, "forward")
        compiled = states_and_gradients()
    network.eval()
    torch.testing.assert_close(compiled, states_and_gradients(), rtol=1e-4, atol=1e-5)
