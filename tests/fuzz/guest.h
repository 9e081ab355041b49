/* What the fuzzer and its emulated guest say to each other, over a socket. Both are 64-bit and
 * little-endian.
 *
 * The fuzzer sends call records, and the guest sends each one back filled in. A record with no
 * function makes it close the library if it has it open, and otherwise open it. */
#ifndef TESTS_FUZZ_GUEST_H
#define TESTS_FUZZ_GUEST_H

#include <sys/socket.h>

#include "tests/fuzz/runner.h"

#define GUEST_MODULE "keratin"

/* Both are false if the other side has gone. */

static inline bool send_bytes(int channel, const void *data, size_t size) {
    ssize_t sent = 0;
    for (size_t done = 0; done < size && sent >= 0; done += sent)
        sent = send(channel, (const char *)data + done, size - done, MSG_NOSIGNAL);
    return sent >= 0;
}

static inline bool receive_bytes(int channel, void *data, size_t size) {
    ssize_t got = 1;
    for (size_t done = 0; done < size && got > 0; done += got)
        got = recv(channel, (char *)data + done, size - done, MSG_WAITALL);
    return got > 0;
}

#endif
