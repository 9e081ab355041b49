# The guest of both Windows platforms, on MinGW's C library. GUEST is the import library of
# GUEST.exe, from which each graph's DLL takes the runtime. $libm, if set, comes before MinGW's
# maths. See guest.h.
action=$1 guest=$2
shift 2
case $action in
build)
    exec x86_64-w64-mingw32-gcc "$@" "${0%/*}/wine.c" -o "$guest.exe" \
        -Wl,--export-all-symbols,--out-implib,"$guest"
    ;;
link)
    exec lld-link-19 -lldmingw -dll -noentry -threads:1 -export:fuzzed_code -out:- "$1" "$guest" $libm \
        -libpath:/usr/x86_64-w64-mingw32/lib libmingwex.a libmingw32.a libmsvcrt.a libkernel32.a \
        /usr/lib/gcc/x86_64-w64-mingw32/*-win32/libgcc.a \
        -alternatename:__chkstk=___chkstk_ms -alternatename:_fltused=fuzzed_code >"$2"
    ;;
run)
    export WINEPREFIX="${WINEPREFIX:-${guest%/*}/wine}" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree=;mshtml='
    # Wine's services start here, or they would keep the socket open after a crash.
    wine cmd /c exit </dev/null >/dev/null 2>&1
    # Wine's server opens the file, and so has another /proc/self. The dot spares it ".dll".
    exec wine "$guest.exe" "Z:/proc/$$/fd/${1##*/}." >&0
    ;;
esac
