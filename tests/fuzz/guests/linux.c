/* Usage: GUEST LIBRARY. It loads one library after another, so the emulator starts only once. */
#include <dlfcn.h>
#include <unistd.h>

#include "tests/fuzz/guests/guest.h"
#include "tests/fuzz/guests/socket.h"

bool guest_receive(void *data, size_t bytes) {
    return receive_bytes(STDIN_FILENO, data, bytes);
}

bool guest_send(const void *data, size_t bytes) {
    return send_bytes(STDIN_FILENO, data, bytes);
}

int main(int argc, char **argv) {
    for (char newline; argc == 2 && guest_receive(&newline, 1);) {
        void *library = dlopen(argv[1], RTLD_NOW);
        if (!library) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
        guest_serve(dlsym(library, "fuzzed_code"));
        dlclose(library);
    }
    return 0;
}
