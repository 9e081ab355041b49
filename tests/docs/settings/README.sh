source "$SETTINGS/onnx.sh"
