project('consumer', 'c')

save = executable('save', 'save.c', dependencies: dependency('keratin'))
graph = custom_target(output: ['line.ktg', 'line.safetensors'], command: [save, '@OUTPUT0@'])
line = custom_target(input: graph[0], output: ['line.o', 'line.h'],
  command: [find_program('keratin'), 'compile', '@INPUT@', '-o', '@OUTDIR@/line', '--dim', 'n=..8'])
executable('main', 'main.c', line, dependencies: dependency('keratin-rt'))
