/* Counts the runtime's allocations, and makes them fail. */
#ifndef TESTS_RUNTIME_HEAP_H
#define TESTS_RUNTIME_HEAP_H

/* The calling thread's allocations so far. */
long heap_allocations(void);

/* Lets `count` more of the calling thread's allocations succeed; all of them if it is negative. */
void heap_allow(long count);

#endif
