/* Usage: GUEST DLL. The socket is its standard input and its standard output. */
#include "tests/fuzz/guests/guest.h"

#ifdef _WIN32

#include <io.h>
#include <stdlib.h>
#include <windows.h>

static HANDLE to_fuzzer;

bool guest_receive(void *data, size_t bytes) {
    DWORD got;
    for (char *at = data; bytes; at += got, bytes -= got)
        if (!ReadFile(GetStdHandle(STD_INPUT_HANDLE), at, bytes, &got, NULL) || !got) return false;
    return true;
}

bool guest_send(const void *data, size_t bytes) {
    DWORD sent;
    for (const char *at = data; bytes; at += sent, bytes -= sent)
        if (!WriteFile(to_fuzzer, at, bytes, &sent, NULL)) return false;
    return true;
}

/* Wine would start its debugger. */
static LONG WINAPI end_at_once(EXCEPTION_POINTERS *crash) {
    _exit((int)crash->ExceptionRecord->ExceptionCode);
}

int main(int argc, char **argv) {
    SetUnhandledExceptionFilter(end_at_once);
    to_fuzzer = (HANDLE)_get_osfhandle(_dup(_fileno(stdout)));
    if (!freopen("NUL", "w", stdout)) return 1; /* graphs print */
    for (char newline; argc == 2 && guest_receive(&newline, 1);) {
        HMODULE library = LoadLibraryA(argv[1]);
        if (!library) {
            fprintf(stderr, "%s does not load: error %lu\n", argv[1], GetLastError());
            return 1;
        }
        guest_serve((const guest_code *)GetProcAddress(library, "fuzzed_code"));
        FreeLibrary(library);
    }
    return 0;
}

#endif
