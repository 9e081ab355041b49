/* Whole messages over a socket. Both functions are false if the other side has gone. */
#ifndef TESTS_FUZZ_GUESTS_SOCKET_H
#define TESTS_FUZZ_GUESTS_SOCKET_H

#include <stdbool.h>
#include <sys/socket.h>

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
