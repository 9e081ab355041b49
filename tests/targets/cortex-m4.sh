board=mps2-an386 most_instructions=2
source "$here/cortex_m.bash"
