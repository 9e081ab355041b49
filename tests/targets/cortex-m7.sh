board=mps2-an500 most_instructions=2.5
source "$here/cortex_m.bash"
