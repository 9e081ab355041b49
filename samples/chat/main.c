/* Talks with a language model that is linked in as an object.
 *
 *     chat MOST_TOKENS END_TOKEN
 *
 * Each line of the input holds the token ids of one turn. The reply is a line of ids too: always
 * the likeliest next token, up to END_TOKEN or until there are MOST_TOKENS. talk.py does the text.
 * docs/generation.md shows how to make chat.o and chat.h. */
#include "chat.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* With its length pinned at 1, the model takes one token at a time. */
#ifdef CHAT_PREDICT_LENGTH_MAX
#define SIZES(c) (c)->waiting_count, (c)->past
#else
#define SIZES(c) (c)->past
#endif

typedef struct {
    chat *model;
    chat_predict_state cache; /* the keys and values of every layer */
    int64_t past;             /* how many tokens the cache holds */
    int64_t waiting[CHAT_PREDICT_INPUT_IDS_COUNT], waiting_count; /* not yet given to the model */
    float logits[CHAT_PREDICT_OUTPUT_COUNT];
} conversation;

static _Noreturn void fail(const char *message) {
    fprintf(stderr, "chat: %s\n", message);
    exit(EXIT_FAILURE);
}

/* Appends the waiting tokens to the cache, and finds the logits of the one after them. */
static void step(conversation *c) {
    if (chat_predict(c->model, SIZES(c), c->waiting, c->logits, &c->cache) != KT_OK)
        fail(chat_error(c->model));
    c->past += c->waiting_count;
    c->waiting_count = 0;
}

static void append(conversation *c, int64_t token) {
    if (c->waiting_count == CHAT_PREDICT_INPUT_IDS_COUNT) step(c);
    c->waiting[c->waiting_count++] = token;
}

static int64_t likeliest(const float *logits) {
    int64_t best = 0;
    for (int64_t token = 1; token < CHAT_PREDICT_OUTPUT_COUNT; token++)
        if (logits[token] > logits[best]) best = token;
    return best;
}

static void reply(conversation *c, int64_t most_tokens, int64_t end_token) {
    int64_t token = -1;
    for (int64_t count = 0; c->waiting_count && count < most_tokens && token != end_token;
         count++) {
        step(c);
        token = likeliest(c->logits);
        append(c, token);
        printf("%s%" PRId64, count ? " " : "", token);
        fflush(stdout);
    }
    printf("\n");
    fflush(stdout);
}

/* Reads a whole number, and moves `text` past it and the spaces after it. */
static int64_t read_number(char **text) {
    if (!isdigit((unsigned char)**text)) fail("expected a whole number");
    int64_t number = strtoll(*text, text, 10);
    *text += strspn(*text, " \t\r\n");
    return number;
}

int main(int argc, char **argv) {
    if (argc != 3) fail("usage: chat MOST_TOKENS END_TOKEN");
    int64_t most_tokens = read_number(&argv[1]), end_token = read_number(&argv[2]);

    static conversation c; /* too large for the stack */
    const char *error = NULL;
    c.model = chat_open(KT_OPEN(.error = &error));
    if (!c.model) fail(error);

    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) >= 0;) {
        for (char *rest = line + strspn(line, " \t\r\n"); *rest;)
            append(&c, read_number(&rest));
        reply(&c, most_tokens, end_token);
    }
    free(line);
    chat_close(c.model);
    return EXIT_SUCCESS;
}
