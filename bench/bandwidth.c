#include "bandwidth.h"

#include "peak.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 512 << 20, CACHE_LINE = 64, MOST_STREAMS = 8, MOST_THREADS = 256, SWEEPS = 3 };

typedef struct {
    const unsigned char *data;
    size_t bytes, streams;
    unsigned sum; /* keeps the loads alive */
    pthread_t thread;
} share;

/* One byte brings in its whole line, so the loop is never what limits the speed. */
static void *read_share(void *argument) {
    share *s = argument;
    size_t length = s->bytes / s->streams;
    unsigned sum = 0;
    for (size_t at = 0; at < length; at += CACHE_LINE)
        for (size_t stream = 0; stream < s->streams; stream++)
            sum += s->data[stream * length + at];
    s->sum = sum;
    return NULL;
}

static double sweep(const unsigned char *data, int32_t threads, size_t streams) {
    share shares[MOST_THREADS];
    size_t bytes = BYTES / (size_t)threads;
    double start = seconds_now();
    int32_t started = 0;
    for (; started < threads; started++) {
        share *s = &shares[started];
        *s = (share){data + (size_t)started * bytes, bytes, streams};
        if (pthread_create(&s->thread, NULL, read_share, s)) break;
    }
    for (int32_t i = 0; i < started; i++)
        pthread_join(shares[i].thread, NULL);
    return started == threads ? BYTES / (seconds_now() - start) : 0;
}

/* Some cores prefetch best along one stream, and others along several. */
double measure_bandwidth(int32_t threads) {
    unsigned char *data = threads <= MOST_THREADS ? malloc(BYTES) : NULL;
    if (!data) return 0;
    memset(data, 1, BYTES);
    double best = 0;
    for (int i = 0; i < SWEEPS; i++)
        for (size_t streams = 1; streams <= MOST_STREAMS; streams *= 2)
            best = fmax(best, sweep(data, threads, streams));
    free(data);
    return best;
}
