sources += files(
  'cost.c',
  'dependences.c',
  'fingerprint.c',
  'kernel.c',
  'print.c',
  'program.c',
  'sort.c',
  'verify.c',
)
