"""All that running an exported model takes. It needs only numpy, pydantic, tokenizers and ONNX Runtime."""
