cpu=cortex-m55 board=mps3-an547 flash=512K ram=0x60000000
. "${0%/*}/cortex_m.sh"
