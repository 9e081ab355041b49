# It needs the toolchain of wasm32, so it is built on request: ninja samples/browser/net.mjs
generate_web_net = executable('generate', 'generate.c', dependencies: keratin_dep)
custom_target(output: ['net.mjs', 'net.wasm'], command: [generate_web_net, '@OUTDIR@/net'],
  build_by_default: false)
foreach page : ['index.html', 'page.mjs']
  configure_file(input: page, output: page, copy: true)
endforeach
