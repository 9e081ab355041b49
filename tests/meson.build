criterion = dependency('criterion', required: get_option('tests'))
if not criterion.found()
  subdir_done()
endif
subdir('support')
subdir('headers')
subdir('runtime')
subdir('eval')
subdir('maths')
