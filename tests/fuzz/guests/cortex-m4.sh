cpu=cortex-m4 board=mps2-an386 flash=4M ram=0x21000000
. "${0%/*}/cortex_m.sh"
