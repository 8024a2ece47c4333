"""Runs an ONNX graph, once it has passed the checker."""

import onnx
import onnxruntime


def run_onnx(graph, inputs):
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return session.run(["label", "probabilities"], inputs)
