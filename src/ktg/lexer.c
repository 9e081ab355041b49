#include "ktg/lexer.h"

#include <string.h>

#include "runtime/utf8.h"

#define DIGITS "0123456789"
#define WORD_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

/* Faults */

void lex_check(lexer *l) {
    if (ir_failed(l->g)) longjmp(*l->scratch->escape, 1);
}

void lex_fail(lexer *l, const char *format, ...) {
    text *message = SHORT_TEXT(sizeof l->g->error);
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(message, format, arguments);
    va_end(arguments);
    ir_fail(l->g, "%s", message->chars);
    longjmp(*l->scratch->escape, 1);
}

void lex_unexpected(lexer *l, const char *what) {
    enum { MOST_SHOWN = 32 };
    unsigned char next = (unsigned char)lex_peek(l);
    if (!next || next == '\n')
        lex_fail(l, "expected %s, but the %s ends", what, next ? "line" : "file");
    if (next < ' ' || next > '~') lex_fail(l, "expected %s, not the byte 0x%02x", what, next);
    size_t length = 1 + strspn(l->at + 1, WORD_CHARACTERS ".");
    lex_fail(l, "expected %s, not '%.*s'", what, (int)MIN(length, MOST_SHOWN), l->at);
}

void lex_require_at_most(lexer *l, size_t count, size_t limit, const char *what) {
    if (count > limit) lex_fail(l, "%s is above the limit of %zu", what, limit);
}

/* Lines, which end with LF, CRLF or CR */

static bool ends_line(const char *at) {
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

char lex_peek(lexer *l) {
    l->at += strspn(l->at, " \t");
    if (*l->at == '#') l->at += strcspn(l->at, "\r\n");
    return (char)(*l->at == '\r' ? '\n' : *l->at);
}

static void skip_line_ends(lexer *l) {
    for (; lex_peek(l) == '\n'; l->at++)
        l->line += ends_line(l->at);
}

void lex_end_line(lexer *l) {
    if (lex_peek(l) && lex_peek(l) != '\n') lex_unexpected(l, "the end of the line");
    skip_line_ends(l);
}

/* A node's line defines one, and a region's first line one for each '%'. */
static size_t count_values(lexer *l) {
    if (lex_peek(l) != '(') return lex_peek(l) == '%';
    size_t count = 0;
    for (size_t i = strcspn(l->at, "#\r\n"); i--;)
        count += l->at[i] == '%';
    return count;
}

/* Goes to the first NUL, and refuses a text that is too large before anything is built from it. */
static void survey(lexer *l) {
    for (size_t values = 0; *l->at;) {
        lex_require_at_most(l, l->line, KTG_MAX_LINES, "the number of lines");
        values += count_values(l);
        lex_require_at_most(l, values, KTG_MAX_VALUES, "the number of values");
        l->at += strcspn(l->at, "\r\n");
        if (*l->at) l->line += ends_line(l->at++);
    }
}

void lex_begin(lexer *l, const char *source, size_t bytes) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (strncmp(source, "\xFF\xFE", 2) == 0 || strncmp(source, "\xFE\xFF", 2) == 0)
        lex_fail(l, "the text is UTF-16; save it as UTF-8");
    l->at = source;
    l->line = 1;
    survey(l);
    if (l->at != source + bytes) lex_fail(l, "there is a NUL byte, but a .ktg file is text");

    l->at = source + (strncmp(source, byte_order_mark, 3) == 0 ? 3 : 0);
    l->line = 1;
    skip_line_ends(l);
}

/* Tokens */

bool lex_accept(lexer *l, const char *token) {
    size_t length = strlen(token);
    if (lex_peek(l) != *token || strncmp(l->at, token, length) != 0) return false;
    if (strspn(token, WORD_CHARACTERS) && strspn(l->at + length, WORD_CHARACTERS)) return false;
    l->at += length;
    return true;
}

void lex_expect(lexer *l, const char *token) {
    if (!lex_accept(l, token)) lex_unexpected(l, text_format(l->scratch, "'%s'", token));
}

bool lex_next(lexer *l, const char *closer, size_t index) {
    if (lex_accept(l, closer)) return false;
    if (index && !lex_accept(l, ","))
        lex_unexpected(l, text_format(l->scratch, "',' or '%s'", closer));
    lex_require_at_most(l, index + 1, KTG_MAX_ITEMS, "the length of a list");
    return true;
}

const char *lex_word(lexer *l, const char *what) {
    lex_peek(l);
    size_t length = strspn(l->at, WORD_CHARACTERS);
    if (!length) lex_unexpected(l, what);
    char *word = memcpy(arena_alloc(l->scratch, length + 1, 1), l->at, length);
    l->at += length;
    return word;
}

static int hex_digit(char c) {
    static const char digits[] = DIGITS "abcdef" DIGITS "ABCDEF";
    return c && strchr(digits, c) ? (int)(strchr(digits, c) - digits) % 16 : -1;
}

/* Reads what follows a backslash. */
static char lex_escape(lexer *l) {
    if (*l->at == '"' || *l->at == '\\') return *l->at++;
    bool is_byte = *l->at == 'x' && hex_digit(l->at[1]) >= 0 && hex_digit(l->at[2]) >= 0;
    int byte = is_byte ? 16 * hex_digit(l->at[1]) + hex_digit(l->at[2]) : 0;
    if (!byte) lex_fail(l, "the escapes in a string are \\\", \\\\ and \\x01 to \\xff");
    l->at += 3;
    return (char)byte;
}

const char *lex_string(lexer *l) {
    if (!lex_accept(l, "\"")) lex_unexpected(l, "a string in double quotes");
    VECTOR(char) string = {0};
    while (*l->at != '"') {
        if (strchr("\r\n", *l->at)) lex_fail(l, "a string has no closing quote");
        size_t length = kt_rt_utf8_length(l->at);
        if (!length)
            lex_fail(l, "a string has the byte 0x%02x, which is not UTF-8; save the file as UTF-8",
                     (unsigned char)*l->at);
        for (; length; length--) {
            char c = *l->at++;
            if (c == '\\') c = lex_escape(l);
            PUSH(l->scratch, string, c);
        }
    }
    l->at++;
    PUSH(l->scratch, string, '\0');
    return string.items;
}

uint64_t lex_unsigned(lexer *l) {
    lex_peek(l);
    size_t length = strspn(l->at, DIGITS);
    if (!length || strspn(l->at, WORD_CHARACTERS ".") != length)
        lex_unexpected(l, "a whole number");
    uint64_t value = 0;
    for (; length; length--)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *l->at++ - '0', &value))
            lex_fail(l, "a number does not fit in 64 bits");
    return value;
}

int64_t lex_integer(lexer *l) {
    bool is_negative = lex_accept(l, "-");
    uint64_t magnitude = lex_unsigned(l);
    if (magnitude > (uint64_t)INT64_MAX + is_negative)
        lex_fail(l, "a number does not fit in 64 bits");
    return (int64_t)(is_negative ? -magnitude : magnitude);
}
