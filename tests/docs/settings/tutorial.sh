# A small stand-in for Fashion-MNIST. Each class is a bright row, so turning it over changes it.
python - <<'END'
import numpy as np

for part in ("train", "t10k"):
    labels = np.random.default_rng(0).integers(10, size=2000, dtype="uint8")
    pictures = np.zeros((2000, 28, 28), "uint8")
    pictures[np.arange(2000), 4 + 2 * labels] = 255
    open(f"{part}-images-idx3-ubyte", "wb").write(bytes(16) + pictures.tobytes())
    open(f"{part}-labels-idx1-ubyte", "wb").write(bytes(8) + labels.tobytes())
END
