generate_amp = executable('generate', 'generate.c', dependencies: keratin_dep)
amp = custom_target('amp', output: ['amp.o', 'amp.h'], command: [generate_amp, '@OUTDIR@/amp'])
amp_dep = declare_dependency(sources: amp, include_directories: '.')

streaming = executable('streaming', 'main.c', dependencies: [amp_dep, keratin_rt_dep])
