board=mps3-an547 most_instructions=1
source "$here/cortex_m.bash"
