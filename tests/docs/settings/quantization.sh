python - <<'END'
import numpy as np
import onnx

model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21]>
    net (float[batch, 64] x) => (float[batch, 3] y) { y = MatMul(x, w) }""")
model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(64, 3, dtype="f4"), "w"))
onnx.save(model, "model.onnx")
np.savez("data.npz", x=np.eye(8, 64), target=np.arange(8) % 2)
np.save("x.npy", np.ones((2, 64), "f4"))
np.save("samples.npy", np.eye(64, dtype="f4"))
END
