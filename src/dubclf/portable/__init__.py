"""All that running an exported model takes. An export holds a copy of this package, as `dubclf_portable`.

So its modules import one another by relative names, and otherwise only numpy, pydantic, tokenizers and ONNX Runtime.
"""
