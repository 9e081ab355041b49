"""OpenVINO on an ONNX file, tuned for latency, and computing floats in f32."""

import openvino

from compare.contest import Array, Contestant, Problem


class OpenVino(Contestant):
    def __init__(self, problem: Problem) -> None:
        assert problem.onnx
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": problem.threads,
            "ENABLE_HYPER_THREADING": True,  # or two virtual cores may get one thread
            "CPU_DENORMALS_OPTIMIZATION": True,
        }
        model = openvino.Core().compile_model(problem.onnx.path, "CPU", settings)
        self.request = model.create_infer_request()
        for name, x in problem.onnx.inputs.items():
            self.request.set_tensor(name, openvino.Tensor(x))

    def result(self) -> Array:
        self.run(1)
        return self.request.get_output_tensor(0).data.copy()

    def run(self, steps: int) -> None:
        for _ in range(steps):
            self.request.infer(share_outputs=True)
