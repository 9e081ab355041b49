python - <<'END'
import numpy as np
import onnx

model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21]>
    net (float[batch, 4] x) => (float[batch, 3] y) { y = MatMul(x, w) }""")
model.graph.node[0].input[1] = "head.weight"
model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((4, 3), "f4"), "head.weight"))
onnx.save(model, "model.onnx")
np.savez("data.npz", x=np.eye(8, 4), target=np.arange(8) % 2)
np.save("x.npy", np.ones((2, 4), "f4"))
END
