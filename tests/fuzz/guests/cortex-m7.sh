cpu=cortex-m7 board=mps2-an500 flash=4M ram=0x60000000
. "${0%/*}/cortex_m.sh"
