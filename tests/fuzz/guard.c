#define _DEFAULT_SOURCE /* for MAP_ANONYMOUS */
#include "tests/fuzz/guard.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/common.h"

/* Wide, so that a stray stride lands in it too. */
enum { FENCE_BYTES = 1 << 20 };

fenced fenced_new(size_t bytes, bool at_end, unsigned char fill) {
    size_t page_bytes = round_up((int64_t)bytes, sysconf(_SC_PAGESIZE));
    char *all = mmap(NULL, page_bytes + 2 * (size_t)FENCE_BYTES, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED || mprotect(all + FENCE_BYTES, page_bytes, PROT_READ | PROT_WRITE))
        abort();
    char *pages = memset(all + FENCE_BYTES, fill, page_bytes);
    return (fenced){pages + (at_end ? page_bytes - bytes : 0), bytes, pages, page_bytes, fill};
}

bool fenced_free(const fenced *memory) {
    const char *slack =
        memory->data == memory->pages ? memory->data + memory->bytes : memory->pages;
    bool is_intact = true;
    for (size_t i = 0; i < memory->page_bytes - memory->bytes; i++)
        is_intact &= (unsigned char)slack[i] == memory->fill;
    munmap(memory->pages - FENCE_BYTES, memory->page_bytes + 2 * (size_t)FENCE_BYTES);
    return is_intact;
}
