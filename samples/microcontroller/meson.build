# This builds it for the desktop. docs/platforms.md has the commands for a microcontroller.
generate_spotter = executable('generate', 'generate.c', dependencies: keratin_dep)
spotter = custom_target('spotter', output: ['spotter.o', 'spotter.h'],
  command: [generate_spotter, '@OUTDIR@/spotter', 'native'])

executable('microcontroller', 'main.c', spotter, dependencies: [keratin_rt_dep, libm])
