criterion = dependency('criterion', required: get_option('tests'))
if not criterion.found()
  subdir_done()
endif
subdir('headers')
subdir('runtime')
