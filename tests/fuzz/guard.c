#define _DEFAULT_SOURCE /* for MAP_ANONYMOUS */
#include "tests/fuzz/guard.h"

#include <stdlib.h>
#include <string.h>

#include "support/common.h"

#if defined(__linux__) || defined(_WIN32)

/* A fence is wide, so that a stray stride lands in it too. */
enum { FENCE_BYTES = 1 << 20, MOST_SPARES = 256, MOST_SPARE_BYTES = 1 << 16 };

#ifdef _WIN32

#include <windows.h>

static int64_t page_size(void) {
    return 4096;
}

static char *map_pages(size_t bytes) {
    char *all = VirtualAlloc(NULL, bytes + 2 * (size_t)FENCE_BYTES, MEM_RESERVE, PAGE_NOACCESS);
    if (!all || (bytes && !VirtualAlloc(all + FENCE_BYTES, bytes, MEM_COMMIT, PAGE_READWRITE)))
        abort();
    return all + FENCE_BYTES;
}

static void unmap_pages(const fenced *memory) {
    VirtualFree(memory->pages - FENCE_BYTES, 0, MEM_RELEASE);
}

#else

#include <sys/mman.h>
#include <unistd.h>

static int64_t page_size(void) {
    return sysconf(_SC_PAGESIZE);
}

static char *map_pages(size_t bytes) {
    char *all =
        mmap(NULL, bytes + 2 * (size_t)FENCE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED || (bytes && mprotect(all + FENCE_BYTES, bytes, PROT_READ | PROT_WRITE)))
        abort();
    return all + FENCE_BYTES;
}

static void unmap_pages(const fenced *memory) {
    munmap(memory->pages - FENCE_BYTES, memory->page_bytes + 2 * (size_t)FENCE_BYTES);
}

#endif

/* Mapping pages costs more than most calls do. */
static fenced spares[MOST_SPARES];
static size_t spare_count;

static char *take_pages(size_t bytes) {
    for (size_t i = spare_count; i--;) {
        if (spares[i].page_bytes != bytes) continue;
        char *pages = spares[i].pages;
        spares[i] = spares[--spare_count];
        return pages;
    }
    return map_pages(bytes);
}

static void return_pages(const fenced *memory) {
    if (spare_count < MOST_SPARES && memory->page_bytes <= MOST_SPARE_BYTES)
        spares[spare_count++] = *memory;
    else
        unmap_pages(memory);
}

fenced fenced_new(size_t bytes, size_t alignment, bool at_end, unsigned char fill) {
    size_t page_bytes = round_up((int64_t)bytes, page_size());
    char *pages = memset(take_pages(page_bytes), fill, page_bytes);
    size_t offset = at_end ? (page_bytes - bytes) / alignment * alignment : 0;
    return (fenced){pages + offset, bytes, pages, page_bytes, fill};
}

#else

/* Without pages that fault, margins show a stray write, and spoil the result of a stray read. */
enum { MARGIN_BYTES = 256 };

static void return_pages(const fenced *memory) {
    free(memory->pages);
}

fenced fenced_new(size_t bytes, size_t alignment, bool at_end, unsigned char fill) {
    (void)alignment, (void)at_end;
    size_t all = (size_t)round_up((int64_t)bytes + 2 * MARGIN_BYTES, MARGIN_BYTES);
    char *pages = malloc(all);
    if (!pages) abort();
    char *data = pages + MARGIN_BYTES - (uintptr_t)pages % (MARGIN_BYTES / 4);
    return (fenced){data, bytes, memset(pages, fill, all), all, fill};
}

#endif

static bool holds_only(const char *begin, const char *end, unsigned char fill) {
    return begin == end ||
           ((unsigned char)*begin == fill && !memcmp(begin, begin + 1, end - begin - 1));
}

bool fenced_free(const fenced *memory) {
    bool is_intact =
        holds_only(memory->pages, memory->data, memory->fill) &&
        holds_only(memory->data + memory->bytes, memory->pages + memory->page_bytes, memory->fill);
    return_pages(memory);
    return is_intact;
}
