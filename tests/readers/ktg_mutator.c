/* Each line of a .ktg file states its type, so a change in one place is mostly refused there. The
 * same change to a word in every place gives a graph that loads, with other sizes, dtypes or ops.
 */
#include <ctype.h>
#include <string.h>

#include "support/common.h"
#include "target.h"

typedef struct {
    const uint8_t *start;
    size_t length;
} word;

static bool is_in_word(uint8_t c) {
    return isalnum(c) || c == '_' || c == '%';
}

static word word_around(const uint8_t *text, size_t length, size_t at) {
    size_t end = at;
    while (end < length && is_in_word(text[end]))
        end++;
    while (at && is_in_word(text[at - 1]))
        at--;
    return (word){text + at, end - at};
}

static word other_word(word old, const uint8_t *text, size_t length, unsigned *seed) {
    static const char numbers[] = "0 1 2 3 7 17 64 1000 65536 2147483647 2147483648 4294967297 "
                                  "1099511627776 70368744177664 1152921504606846975";
    static const char dtypes[] = "bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64";
    const char *kin = isdigit(*old.start) ? numbers : old.start[old.length] == '[' ? dtypes : NULL;
    if (kin && pick(seed, 4)) text = (const uint8_t *)kin, length = strlen(kin);
    return word_around(text, length, pick(seed, length));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    static uint8_t changed[1 << 16];
    size_t length = strnlen((const char *)data, size), made = 0;
    word old = length ? word_around(data, length, pick(&seed, length)) : (word){0};
    if (!old.length || old.start + old.length == data + size || pick(&seed, 2))
        return LLVMFuzzerMutate(data, size, most);

    word new = other_word(old, data, length, &seed);
    bool is_everywhere = pick(&seed, 2);
    for (size_t at = 0; at < size;) {
        word piece = at < length ? word_around(data, length, at) : (word){data + at, size - at};
        if (!piece.length || piece.start != data + at) piece = (word){data + at, 1};
        at += piece.length;
        bool is_same = piece.length == old.length && !memcmp(piece.start, old.start, old.length);
        if (is_everywhere ? is_same : piece.start == old.start) piece = new;
        if (made + piece.length > MIN(most, sizeof changed)) return size;
        memcpy(changed + made, piece.start, piece.length);
        made += piece.length;
    }
    memcpy(data, changed, made);
    return made;
}
