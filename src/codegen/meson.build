sources += files(
  'builder.c',
  'convert.c',
  'elementwise.c',
  'machine.c',
  'maths.c',
)
