"""An int8 transformer as a graph in float32, since CUDA would leave its int8 layers to the CPU."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def in_float32(int8: bytes) -> bytes:
    """Each of the quantiser's integer products becomes a plain one, with the same weights."""
    model = onnx.load_from_string(int8)
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    maker = {name: node for node in graph.node for name in node.output}
    user = {name: node for node in graph.node for name in node.input}
    unused: set[str] = set()
    for product in [node for node in graph.node if node.op_type == "MatMulInteger"]:
        # The quantiser wrote: quantise the input, multiply, cast, and scale by both scales.
        quantising = maker[product.input[0]]
        cast = user[product.output[0]]
        scaling = user[cast.output[0]]
        both_scales = maker[scaling.input[1]]
        weights, zero, scale = (
            numpy_helper.to_array(stored[name]).astype(np.float32)
            for name in (product.input[1], product.input[3], both_scales.input[1])
        )
        name = product.input[1]
        stored[name].CopyFrom(numpy_helper.from_array((weights - zero) * scale, name))
        inputs, outputs = [quantising.input[0], name], list(scaling.output)
        scaling.CopyFrom(helper.make_node("MatMul", inputs, outputs))
        unused |= {node.output[0] for node in (quantising, product, cast, both_scales)}
    for index in reversed(range(len(graph.node))):
        if graph.node[index].output[0] in unused:
            del graph.node[index]
    return bytes(model.SerializeToString())
