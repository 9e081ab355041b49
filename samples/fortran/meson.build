with_fortran = add_languages('fortran', required: false, native: false)
if not with_fortran
  subdir_done()
endif

generate_arm = executable('generate', 'generate.c', dependencies: keratin_dep)
arm = custom_target('arm', output: ['arm.o', 'arm.h'], command: [generate_arm, '@OUTDIR@/arm'])
steer_arm = executable('steer_arm', 'main.f90', arm, dependencies: keratin_rt_dep,
  link_language: 'fortran')
