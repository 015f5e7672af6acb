"""Real files, and mending what the references refuse in them. No arithmetic changes."""

from __future__ import annotations

from typing import Any

import flatbuffers

# The reference kernels are registered at lower versions than they handle.
LAST_VERSIONS = {"DEPTH_TO_SPACE": 1, "DEPTHWISE_CONV_2D": 6, "FULLY_CONNECTED": 11, "TILE": 2}


def serialize(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def with_accepted_metadata(schema: Any, original: bytes) -> bytes:
    """`schema` is the schema_py_generated module of either TensorFlow or LiteRT."""
    model = schema.ModelT.InitFromPackedBuf(original, 0)
    last = {getattr(schema.BuiltinOperator, op): version for op, version in LAST_VERSIONS.items()}
    for code in model.operatorCodes:
        builtin = max(code.builtinCode, code.deprecatedBuiltinCode)
        code.version = min(code.version, last.get(builtin, code.version))
    for tensor in model.subgraphs[0].tensors:
        if tensor.quantization and tensor.shape is not None and len(tensor.shape) == 1:
            tensor.quantization.quantizedDimension = 0
    return serialize(model)


def operator_name(schema: Any, model: Any, operator: Any) -> str:
    code = model.operatorCodes[operator.opcodeIndex]
    builtin = max(code.builtinCode, code.deprecatedBuiltinCode)
    if builtin == schema.BuiltinOperator.CUSTOM:
        return str(code.customCode.decode())
    names: dict[int, str] = {
        number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()
    }
    return names[builtin]
