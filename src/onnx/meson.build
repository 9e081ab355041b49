protobuf_c = dependency('libprotobuf-c', required: get_option('onnx'))
protoc_c = find_program('protoc-c', required: get_option('onnx'))
has_schema = import('fs').is_file(get_option('onnx_proto'))
with_onnx = protobuf_c.found() and protoc_c.found() and get_option('onnx').require(has_schema,
  error_message: 'install libonnx-dev, or give -Donnx_proto=PATH or -Donnx=disabled').allowed()
onnx_deps = []
if not with_onnx
  sources += files('absent.c')
  subdir_done()
endif

onnx_schema = custom_target('onnx-schema',
  input: ['schema.py', get_option('onnx_proto')],
  output: 'schema.proto',
  command: [find_program('python3'), '@INPUT@', '@OUTPUT@'])
onnx_messages = custom_target('onnx-messages',
  input: onnx_schema,
  output: ['schema.pb-c.c', 'schema.pb-c.h'],
  command: [protoc_c, '--proto_path=@OUTDIR@', '--c_out=@OUTDIR@', '@INPUT@'])
sources += onnx_messages
onnx_deps += protobuf_c

sources += files(
  'bounds.c',
  'contents.c',
  'decode.c',
  'files.c',
  'formulas.c',
  'import.c',
  'importer.c',
  'inputs.c',
  'logits.c',
  'makers.c',
  'narrow.c',
  'node.c',
  'ops/activations.c',
  'ops/attention.c',
  'ops/compose.c',
  'ops/computed.c',
  'ops/control.c',
  'ops/detection.c',
  'ops/elementwise.c',
  'ops/forest.c',
  'ops/fused.c',
  'ops/fused_attention.c',
  'ops/index.c',
  'ops/integer_products.c',
  'ops/library.c',
  'ops/linear_attention.c',
  'ops/loop.c',
  'ops/losses.c',
  'ops/ml.c',
  'ops/ml_features.c',
  'ops/ml_linear.c',
  'ops/ml_trees.c',
  'ops/normalization.c',
  'ops/packed_weights.c',
  'ops/products.c',
  'ops/quantization.c',
  'ops/quantized_layers.c',
  'ops/recurrent.c',
  'ops/reduce.c',
  'ops/resize.c',
  'ops/sampling.c',
  'ops/selection.c',
  'ops/sequences.c',
  'ops/shape.c',
  'ops/signal.c',
  'ops/sliding.c',
  'ops/sources.c',
  'order.c',
  'precision.c',
  'scales.c',
  'states.c',
  'survey.c',
  'table.c',
  'tensors.c',
  'tuning/adapters.c',
  'tuning/editor.c',
  'tuning/head.c',
  'tuning/layers.c',
  'tuning/phases.c',
  'tuning/save.c',
  'tuning/selection.c',
  'tuning/tuning.c',
  'tuning/values.c',
  'tuning/weights.c',
  'walk.c',
)
