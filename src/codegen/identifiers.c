#include "codegen/identifiers.h"

#include <string.h>

static const char reserved_words[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await"
    " co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum explicit export extern false float"
    " for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator"
    " or or_eq private protected public register reinterpret_cast requires restrict return short"
    " signed sizeof static static_assert static_cast struct switch template this thread_local throw"
    " true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void"
    " volatile while xor xor_eq"
    /* Macros, and names that the header itself needs. */
    " complex environ errno far imaginary interface linux math_errhandling near noreturn small"
    " stderr stdin stdout unix NULL kt main memset std ";

bool identifier_is_reserved(const char *identifier) {
    size_t length = strlen(identifier);
    for (const char *at = reserved_words; (at = strstr(at + 1, identifier));)
        if (at[-1] == ' ' && at[length] == ' ') return true;
    return *identifier == '_' || strncmp(identifier, "kt_", 3) == 0 ||
           strncmp(identifier, "KT_", 3) == 0 ||
           (length > 2 && strcmp(identifier + length - 2, "_t") == 0);
}

bool take_identifier(name_set *names, const char *identifier) {
    size_t length = strlen(identifier);
    return !map_get(&names->taken, identifier, length) &&
           map_put(names->memory, &names->taken, identifier, length, names);
}

static const char *first_free(name_set *names, const char *stem) {
    const char *identifier = stem;
    for (int number = 2; !take_identifier(names, identifier); number++)
        identifier = text_format(names->memory, "%s_%d", stem, number);
    return identifier;
}

static bool is_between(char c, char first, char last) {
    return c >= first && c <= last;
}

/* Keeps the ASCII letters and digits, with one underscore for each run of anything else. */
static const char *plain_words(arena *memory, const char *name) {
    text words = {memory};
    bool after_gap = false;
    for (; name && *name; name++) {
        char c = is_between(*name, 'A', 'Z') ? (char)(*name - 'A' + 'a') : *name;
        bool is_kept = is_between(c, 'a', 'z') || is_between(c, '0', '9');
        if (is_kept) text_printf(&words, after_gap && words.length ? "_%c" : "%c", c);
        after_gap = !is_kept;
    }
    return text_string(&words);
}

const char *new_identifier(name_set *names, const char *name, const char *fallback) {
    const char *stem = plain_words(names->memory, name);
    if (!*stem) stem = fallback;
    if (is_between(*stem, '0', '9') || strncmp(stem, "kt_", 3) == 0)
        stem = text_format(names->memory, "%s_%s", fallback, stem);
    if (identifier_is_reserved(stem)) stem = text_format(names->memory, "%s_%s", stem, fallback);
    return first_free(names, stem);
}

const char *new_macro_name(name_set *names, const char *identifier) {
    char *stem = arena_string(names->memory, identifier);
    for (char *c = stem; *c; c++)
        if (is_between(*c, 'a', 'z')) *c = (char)(*c - 'a' + 'A');
    return first_free(names, stem);
}

const char *c_type_name(kt_dtype dtype) {
    static const char *const names[] = {
        [KT_BOOL] = "bool",    [KT_I8] = "int8_t",    [KT_I16] = "int16_t",   [KT_I32] = "int32_t",
        [KT_I64] = "int64_t",  [KT_U8] = "uint8_t",   [KT_U16] = "uint16_t",  [KT_U32] = "uint32_t",
        [KT_U64] = "uint64_t", [KT_F16] = "uint16_t", [KT_BF16] = "uint16_t", [KT_F32] = "float",
        [KT_F64] = "double"};
    return names[dtype];
}
