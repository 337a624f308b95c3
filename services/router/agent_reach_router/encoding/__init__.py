"""Text to vectors: a sentence-transformers model, run as int8 ONNX."""
