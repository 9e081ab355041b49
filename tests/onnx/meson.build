has_packages = run_command(python, '-c', 'import onnx, onnxruntime', check: false).returncode() == 0
if not with_onnx or not has_packages
  message('Leaving out the ONNX tests: they need the importer, and the packages onnx and onnxruntime')
  subdir_done()
endif
onnx_env = python_env + {'KERATIN_COMMAND': keratin_command.full_path()}

# samples/chat, around a random model of the same interface as the one that it is meant for.
tiny_decoder = custom_target('tiny_decoder', input: 'tiny_decoder.py', output: 'tiny_decoder.onnx',
  command: [python, '-B', '@INPUT@', '@OUTPUT@'], env: onnx_env)
tiny_chat_object = custom_target('tiny_chat', input: tiny_decoder, output: ['chat.o', 'chat.h'],
  command: [keratin_command, 'compile', '@INPUT@', '-o', '@OUTDIR@/chat', '--cpu=native', '--freeze',
            '--state=past_key_values.*=present.*', '--dim=past=..48', '--dim=length=..4', '-q'])
tiny_chat = executable('tiny-chat', '../../samples/chat/main.c', tiny_chat_object,
  dependencies: keratin_rt_dep)
# Built here so that it keeps compiling. scripts/quantized-quality runs it on the real model.
executable('tiny-perplexity', '../../bench/quality/perplexity.c', tiny_chat_object,
  dependencies: [keratin_rt_dep, libm])

# samples/lora, in the same way.
tiny_speller = custom_target('tiny_speller', input: 'tiny_speller.py', output: 'tiny_speller.onnx',
  command: [python, '-B', '@INPUT@', '@OUTPUT@'], env: onnx_env)
tiny_lora_object = custom_target('tiny_lora', input: tiny_speller, output: ['lora.o', 'lora.h'],
  command: [keratin_command, 'compile', '@INPUT@', '-o', '@OUTDIR@/lora', '--cpu=native', '--freeze',
            '--function=train', '--train', '--loss=sparse_categorical_crossentropy', '--lora=4',
            '--quantize=int4', '--learning-rate=0.02', '-q'])
tiny_lora = executable('tiny-lora', '../../samples/lora/main.c', tiny_lora_object,
  dependencies: keratin_rt_dep)
onnx_env += {'KERATIN_TINY_LORA': tiny_lora.full_path()}

# samples/speak, likewise.
tiny_voice = custom_target('tiny_voice', input: 'tiny_voice.py', output: 'tiny_voice.onnx',
  command: [python, '-B', '@INPUT@', '@OUTPUT@'])
tiny_voice_object = custom_target('tiny_speak', input: tiny_voice, output: ['voice.o', 'voice.h'],
  command: [keratin_command, 'compile', '@INPUT@', '-o', '@OUTDIR@/voice', '--cpu=native',
            '--dim=phonemes=..4', '--data-max=9', '-q'])
tiny_speak = executable('tiny-speak', '../../samples/speak/main.c', tiny_voice_object,
  dependencies: [keratin_rt_dep, meson.get_compiler('c').find_library('m', required: false)])

test('onnx', python,
  args: ['-m', 'pytest', '-q', '-p', 'no:cacheprovider', meson.current_source_dir()],
  env: onnx_env + {'KERATIN_TINY_CHAT': tiny_chat.full_path(),
    'KERATIN_TINY_SPEAK': tiny_speak.full_path()},
  depends: [python_needs, keratin_command, tiny_lora, tiny_chat, tiny_speak],
  suite: 'python',
  timeout: 300)
test('onnx-ops', python,
  args: files('compare_ops.py'),
  env: onnx_env,
  depends: [python_needs, keratin_command],
  suite: 'python',
  timeout: 300)
