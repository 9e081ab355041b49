/* Telling UTF-8 from other bytes. */
#ifndef KERATIN_RUNTIME_UTF8_H
#define KERATIN_RUNTIME_UTF8_H

#include <stddef.h>
#include <stdint.h>

/* The bytes of a string's first character; 0 at its end, or where it is not UTF-8. */
static inline size_t kt_rt_utf8_length(const char *string) {
    static const uint32_t least_code[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)string;
    if (*at < 0x80) return *at != 0;
    if (*at < 0xC0 || *at >= 0xF8) return 0;
    size_t more = 1 + (*at >= 0xE0) + (*at >= 0xF0);
    uint32_t code = *at & 0x3FU >> more;
    for (size_t i = 1; i <= more; i++) {
        if (at[i] >> 6 != 2) return 0;
        code = code << 6 | (at[i] & 0x3FU);
    }
    if (code < least_code[more] || code > 0x10FFFF || code >> 11 == 0xD800 >> 11) return 0;
    return 1 + more;
}

#endif
