# MSVC's programs take their maths from the Universal C Runtime.
libm=/usr/lib/x86_64-linux-gnu/wine/x86_64-windows/libucrtbase.a
. "${0%/*}/wine.sh"
