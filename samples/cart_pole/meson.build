generate_agent = executable('generate', 'generate.c', dependencies: keratin_dep)
agent = custom_target('agent', output: ['agent.o', 'agent.h'],
  command: [generate_agent, '@OUTDIR@/agent'])

cart_pole = executable('cart_pole', 'main.c', agent, dependencies: [keratin_rt_dep, libm])
