/* The tokens of a .ktg file. Any fault fails the graph and leaves by the arena's escape, so the
 * code that reads needs no checks. */
#ifndef KTG_LEXER_H
#define KTG_LEXER_H

#include "ktg/format.h"

typedef struct lexer {
    kt_graph *g;
    arena *scratch; /* of arena_run */
    const char *at; /* in a text that ends with its only NUL */
    size_t line;    /* to blame; 0 for the file as a whole */
} lexer;

/* Takes a text with a NUL after its `bytes`, and goes to its first statement. */
void lex_begin(lexer *l, const char *source, size_t bytes);

_Noreturn void lex_fail(lexer *l, const char *format, ...) PRINTF_LIKE(2);

/* Fails with "expected WHAT, not" and what is there. */
_Noreturn void lex_unexpected(lexer *l, const char *what);

/* Leaves if the graph has failed. */
void lex_check(lexer *l);

void lex_require_at_most(lexer *l, size_t count, size_t limit, const char *what);

/* The next character that is no space; '\n' at the end of a statement, and NUL at that of the text.
 */
char lex_peek(lexer *l);

/* A punctuation mark, or a whole word. */
bool lex_accept(lexer *l, const char *token);
void lex_expect(lexer *l, const char *token);

/* Requires the end of a line, and passes over blank lines and comments. */
void lex_end_line(lexer *l);

/* Steps to item `index` of a list with commas. False at `closer`, which it passes. */
bool lex_next(lexer *l, const char *closer, size_t index);

/* A run of letters, digits and underscores. `what` describes it, for when there is none. */
const char *lex_word(lexer *l, const char *what);

const char *lex_string(lexer *l);

/* Decimal digits, with no sign. */
uint64_t lex_unsigned(lexer *l);
int64_t lex_integer(lexer *l);

#endif
