#include "tests/runtime/heap.h"

static _Thread_local long allocations;
static _Thread_local long allowed = -1;
static _Thread_local size_t asked_bytes;
static _Thread_local bool (*asked_judge)(void);

long heap_allocations(void) {
    return allocations;
}

size_t heap_bytes(void) {
    return asked_bytes;
}

void heap_ask(bool (*judge)(void)) {
    asked_judge = judge;
}

void heap_allow(long count) {
    allowed = count;
}

static bool may_allocate(size_t bytes) {
    allocations++;
    asked_bytes += bytes;
    if (allowed == 0 || (asked_judge && !asked_judge())) return false;
    if (allowed > 0) allowed--;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *old, size_t bytes);

void *__wrap_malloc(size_t bytes) {
    return may_allocate(bytes) ? __real_malloc(bytes) : NULL;
}

void *__wrap_calloc(size_t count, size_t bytes) {
    return may_allocate(count * bytes) ? __real_calloc(count, bytes) : NULL;
}

void *__wrap_realloc(void *old, size_t bytes) {
    return may_allocate(bytes) ? __real_realloc(old, bytes) : NULL;
}
/* NOLINTEND(bugprone-reserved-identifier) */
