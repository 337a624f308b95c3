"""Exports BERT's self-attention as ONNX Runtime's one operator for it, in place of some twenty.

A request is so short that the number of operators counts for as much as the arithmetic.
"""

from typing import Any, Final

import torch

_PLAIN_ATTENTION: Final = ("BertSelfAttention", "RobertaSelfAttention", "XLMRobertaSelfAttention")


class _Operator(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(_: Any, states: Any, weights: Any, biases: Any, mask: Any, heads: int) -> Any:
        return states.clone()  # tracing needs only the shape

    @staticmethod
    def symbolic(graph: Any, states: Any, weights: Any, biases: Any, mask: Any, heads: int) -> Any:
        inputs = states, weights, biases, mask
        output = graph.op("com.microsoft::Attention", *inputs, num_heads_i=heads)
        return output.setType(states.type())


class FusedAttention(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, plain: Any) -> None:
        super().__init__()
        parts = plain.query, plain.key, plain.value
        self.register_buffer("weights", torch.cat([p.weight.detach().T for p in parts], dim=1))
        self.register_buffer("biases", torch.cat([p.bias.detach() for p in parts]))
        self.heads = plain.num_attention_heads
        self.mask = None  # the model's own input, which its layers are not given

    def forward(self, states: Any, *_: Any, **__: Any) -> Any:
        return _Operator.apply(states, self.weights, self.biases, self.mask, self.heads), None


def fuse_attention(transformer: Any) -> list[FusedAttention]:
    """Any other kind of attention is left as it is."""
    fused = []
    for name, module in list(transformer.named_modules()):
        is_absolute = getattr(module, "position_embedding_type", "absolute") == "absolute"
        if type(module).__name__ in _PLAIN_ATTENTION and is_absolute and not module.is_decoder:
            fused.append(FusedAttention(module))
            transformer.set_submodule(name, fused[-1])
    return fused
