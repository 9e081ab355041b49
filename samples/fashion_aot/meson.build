generate_net = executable('generate', 'generate.c', dependencies: classifier_dep)
net = custom_target('net', output: ['net.o', 'net.h'], command: [generate_net, '@OUTDIR@/net'])
net_dep = declare_dependency(sources: net, include_directories: '.')

fashion_aot = executable('fashion_aot', 'main.c',
  dependencies: [net_dep, training_dep, keratin_rt_dep])
