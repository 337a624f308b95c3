"""Turns a sentence-transformers model into int8 ONNX. Only the exporter's process imports this."""

import os
from pathlib import Path
from typing import Any, Final

import msgspec
import onnx
import torch
from huggingface_hub.constants import HF_HUB_CACHE
from onnxruntime.quantization import QuantType, quantize_dynamic
from sentence_transformers import CrossEncoder, SentenceTransformer
from tokenizers import Tokenizer, normalizers

from agent_reach_router.encoding import progress
from agent_reach_router.encoding.fused_attention import fuse_attention
from agent_reach_router.encoding.layout import GRAPH_FILE, PROMPTS_FILE, TOKENIZER_FILE, Prompts

# Bounds the time that one text can take, whatever the model allows.
_MAX_TOKENS: Final = 512
# Of unequal length, or the trace would leave the attention mask out.
_SAMPLES: Final = ["a sample to trace with", "short"]


class _WholeModel(torch.nn.Module):  # type: ignore[misc]
    """Pooling and any dense layers go into the graph, so the router need not imitate them."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.attention = fuse_attention(model.transformers_model)

    def forward(self, input_ids: Any, attention_mask: Any) -> Any:
        mask = attention_mask.int()
        for layer in self.attention:
            layer.mask = mask
        features = {"input_ids": input_ids, "attention_mask": attention_mask}
        return torch.nn.functional.normalize(self.model(features)["sentence_embedding"], dim=-1)


class _Int8Words(torch.nn.Module):  # type: ignore[misc]
    """The word table with a scale for each word. ONNX Runtime would give it one for them all."""

    def __init__(self, table: Any) -> None:
        super().__init__()
        scales = table.abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / 127
        self.register_buffer("scales", scales)
        self.register_buffer("rows", (table / scales).round().to(torch.int8))

    def forward(self, ids: Any) -> Any:
        return self.rows[ids].float() * self.scales[ids]


class _Logit(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, transformer: Any, inputs: list[str]) -> None:
        super().__init__()
        self.transformer = transformer
        self.inputs = inputs

    def forward(self, *tensors: Any) -> Any:
        return self.transformer(**dict(zip(self.inputs, tensors, strict=True))).logits


def encoder(name: str, folder: Path) -> None:
    model = _fetch(SentenceTransformer, name)
    (folder / PROMPTS_FILE).write_bytes(msgspec.json.encode(_prompts(model)))
    lower_case = getattr(model[0], "do_lower_case", False)
    _save_tokenizer(model.tokenizer, model.max_seq_length, lower_case, folder)
    _quantise_words(model.transformers_model)
    sample = model.tokenizer(_SAMPLES, padding=True, return_tensors="pt")
    inputs = {name: sample[name] for name in ("input_ids", "attention_mask")}
    _save_graph(_WholeModel(model), inputs, folder / GRAPH_FILE)


def cross_encoder(name: str, folder: Path) -> None:
    model = _fetch(CrossEncoder, name)
    if model.num_labels != 1:
        raise ValueError(f"it gives {model.num_labels} scores for a pair, and the router needs one")
    _save_tokenizer(model.tokenizer, model.tokenizer.model_max_length, False, folder)
    _quantise_words(model.model)
    inputs = dict(model.tokenizer(_SAMPLES, _SAMPLES, padding=True, return_tensors="pt"))
    _save_graph(_Logit(model.model, list(inputs)), inputs, folder / GRAPH_FILE)


def _fetch(loader: Any, name: str) -> Any:
    # Eager attention traces to plain operators, which ONNX Runtime quantises and fuses.
    options = {"attn_implementation": "eager"}
    is_local = Path(name).is_dir()
    with progress.reporting_growth(Path(os.getenv("SENTENCE_TRANSFORMERS_HOME", HF_HUB_CACHE))):
        model = loader(name, device="cpu", model_kwargs=options, local_files_only=is_local)
    progress.say("converting it to ONNX")
    return model.float().eval()


def _prompts(model: Any) -> Prompts:
    """The ones that `encode_query` and `encode_document` choose."""

    def first(*names: str) -> str:
        known = (*names, model.default_prompt_name)
        return next((model.prompts[name] or "" for name in known if name in model.prompts), "")

    prompts = Prompts(first("query"), first("document", "passage", "corpus"))
    pools_prompt = all(getattr(module, "include_prompt", True) for module in model)
    if (prompts.query or prompts.document) and not pools_prompt:
        raise ValueError("it leaves its prompt out of pooling, which the router does not support")
    return prompts


def _save_tokenizer(source: Any, max_tokens: int | None, lower_case: bool, folder: Path) -> None:
    tokenizer = Tokenizer.from_str(source.backend_tokenizer.to_str())
    if lower_case:
        steps = [normalizers.Lowercase(), tokenizer.normalizer]
        tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    tokenizer.no_padding()
    tokenizer.enable_truncation(min(max_tokens or _MAX_TOKENS, _MAX_TOKENS))
    tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)


def _quantise_words(transformer: Any) -> None:
    words = transformer.get_input_embeddings()
    if type(words) is torch.nn.Embedding:  # a subclass may do more than look words up
        transformer.set_input_embeddings(_Int8Words(words.weight.detach()))


def _save_graph(module: Any, inputs: dict[str, Any], path: Path) -> None:
    unquantised = path.with_name("float32.onnx")
    with torch.no_grad():
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            str(unquantised),
            input_names=list(inputs),
            output_names=["output"],
            dynamic_axes={name: {0: "texts", 1: "tokens"} for name in inputs},
            opset_version=17,
            dynamo=False,
        )
    quantize_dynamic(
        unquantised,
        path,
        op_types_to_quantize=["MatMul", "Attention"],
        weight_type=QuantType.QInt8,
        per_channel=True,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    unquantised.unlink()
