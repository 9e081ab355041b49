/* Counts our own allocations, and makes them fail. */
#ifndef TESTS_RUNTIME_HEAP_H
#define TESTS_RUNTIME_HEAP_H

#include <stdbool.h>
#include <stddef.h>

/* The calling thread's allocations so far, and the bytes that they asked for. */
long heap_allocations(void);
size_t heap_bytes(void);

/* Lets `count` more of the calling thread's allocations succeed; all of them if it is negative. */
void heap_allow(long count);

/* Fails each of the calling thread's allocations for which `judge` is false. NULL ends that. */
void heap_ask(bool (*judge)(void));

#endif
