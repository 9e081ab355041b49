python "$SETTINGS/net.py"
keratin compile net.ktg -o net --cpu native
python -c 'import numpy as np, safetensors.numpy as s
s.save_file({"w": np.ones((4, 3), "float32")}, "example.safetensors")'
