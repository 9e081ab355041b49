/* The one table of options, which parsing and --help both read. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

typedef enum {
    FLAG,
    TEXT,
    LIST,
    DIM,
    EMIT,
    THREADS,
    SECONDS,
    RATE,
    BYTES,
    COUNT,
    SEED,
    INTEGER,
    SHARE
} option_kind;

typedef struct {
    const char *name;
    char letter;
    const char *value; /* as the help calls it */
    unsigned commands;
    option_kind kind;
    size_t field;
    const char *help;
} option;

enum { ALL = COMPILE | RUN | BENCH | INSPECT | TRAIN, MOST_THREADS = 1024 };
#define FIELD(name) offsetof(request, name)

static const option options[] = {
    {"output", 'o', "FOLDER/NAME", COMPILE, LIST, FIELD(outputs),
     "where to write; NAME starts every exported name"},
    {"output", 'o', "FILE", RUN, LIST, FIELD(outputs),
     "one .safetensors, or a .npy for each output (default: print)"},
    {"output", 'o', "OUT", TRAIN, LIST, FIELD(outputs),
     "a checkpoint, or NAME.onnx with the new weights"},
    {"function", 'f', "NAME", ALL & ~TRAIN, TEXT, FIELD(function), "take this function alone"},
    {"dim", 0, "NAME=[..]N", ALL, DIM, 0, "pin a size to N, or with .. leave it open up to N"},
    {"data-max", 0, "N", ALL, COUNT, FIELD(data_max),
     "bound the sizes that depend on data and have no bound"},
    {"target", 0, "TARGET", COMPILE, TEXT, FIELD(target),
     "the system to compile for, such as aarch64-linux"},
    {"cpu", 0, "CPU", ALL, TEXT, FIELD(cpu), "native, a level such as avx2, or a CPU's name"},
    {"with-runtime", 0, NULL, COMPILE, FLAG, FIELD(with_runtime),
     "also write keratin_rt.c and keratin_rt.h"},
    {"external-weights", 0, NULL, COMPILE, FLAG, FIELD(external_weights),
     "put the variables in NAME.safetensors"},
    {"freeze", 0, NULL, ALL, FLAG, FIELD(freeze),
     "make constants of the variables that stay as is"},
    {"quantize", 0, "FORMAT", ALL, TEXT, FIELD(quantize),
     "narrow frozen weights to int8, int4, f16 or bf16"},
    {"calibrate", 0, "FILE", ALL, LIST, FIELD(calibration),
     "sample inputs, for int8 activations too"},
    {"fast-math", 0, NULL, ALL, FLAG, FIELD(fast_math),
     "allow faster algorithms that are less exact"},
    {"check-finite", 0, NULL, ALL, FLAG, FIELD(check_finite),
     "fail a step whose loss or gradient is not finite"},
    {"memory-budget", 0, "BYTES", ALL, BYTES, FIELD(memory_budget),
     "recompute until it fits in so much, such as 64M"},
    {"shared", 0, NULL, COMPILE, FLAG, FIELD(shared), "also link a shared library"},
    {"emit", 0, "llvm|asm", COMPILE, EMIT, 0, "write NAME.ll or NAME.s in place of NAME.o"},
    {"self-test", 0, NULL, COMPILE, FLAG, FIELD(self_test),
     "also write a C program that checks the object"},
    {"save", 0, "FILE", RUN, TEXT, FIELD(save), "write a checkpoint after the call"},
    {"threads", 0, "N", RUN | TRAIN | BENCH, THREADS, 0,
     "the number of threads (default: one a core)"},
    {"seconds", 0, "S", BENCH, SECONDS, 0, "how long to time each function (default: 1)"},
    {"dot", 0, NULL, INSPECT, FLAG, FIELD(dot), "draw the fused kernels for Graphviz instead"},
    {"weights", 0, "FILE", ALL, TEXT, FIELD(weights), "load this checkpoint into the variables"},
    {"ignore-extra", 0, NULL, ALL, FLAG, FIELD(ignore_extra),
     "the checkpoint may have tensors that the model lacks"},
    {"allow-missing", 0, NULL, ALL, FLAG, FIELD(allow_missing),
     "the checkpoint may lack some of the variables"},
    {"op-library", 0, "FILE", ALL, LIST, FIELD(op_libraries),
     "register the custom ops of a shared object"},
    {"state", 0, "IN=OUT", ALL & ~TRAIN, LIST, FIELD(states),
     "an ONNX input and its next value; * matches any text"},
    {"train", 0, NULL, ALL & ~TRAIN, FLAG, FIELD(train),
     "add 'train' and 'evaluate' to an ONNX model"},
    {"loss", 0, "NAME", ALL, TEXT, FIELD(loss), "such as mean_squared_error"},
    {"loss-on", 0, "OUTPUT", ALL, TEXT, FIELD(loss_on),
     "the output to train (default: the first of floats)"},
    {"class-axis", 0, "AXIS", ALL, INTEGER, FIELD(class_axis),
     "the output's axis of classes (default: the last)"},
    {"ignore-label", 0, "N", ALL, INTEGER, FIELD(ignore_label),
     "leave out the rows with this label, such as -100"},
    {"output-is", 0, "KIND", ALL, TEXT, FIELD(output_is),
     "logits or probabilities (default: by the last ops)"},
    {"optimizer", 0, "NAME", ALL, TEXT, FIELD(optimizer), "adam (default), adamw, rmsprop or sgd"},
    {"learning-rate", 0, "RATE", ALL, RATE, 0, "the optimizer's, at the start"},
    {"trainable", 0, "GLOB", ALL, LIST, FIELD(trainable),
     "train only the weights or the nodes that match"},
    {"new-head", 0, "N", ALL, COUNT, FIELD(new_head), "start the last layer anew, with N classes"},
    {"lora", 0, "RANK", ALL, COUNT, FIELD(lora),
     "train adapters of this rank, and freeze the rest"},
    {"epochs", 0, "N", TRAIN, COUNT, FIELD(epochs), "the passes over the data (default: 1)"},
    {"batch-size", 0, "N", TRAIN, COUNT, FIELD(batch_size),
     "the rows of a step (default: the model's, or 32)"},
    {"schedule", 0, "KIND", TRAIN, TEXT, FIELD(schedule),
     "of the rate: constant (default), or linear up and down"},
    {"validation", 0, "DATA", TRAIN, LIST, FIELD(validation), "evaluate on this after each epoch"},
    {"validation-split", 0, "SHARE", TRAIN, SHARE, 0, "or on this share of the rows, such as 0.1"},
    {"no-shuffle", 0, NULL, TRAIN, FLAG, FIELD(no_shuffle), "take the rows in their order"},
    {"seed", 0, "N", TRAIN, SEED, FIELD(seed), "of the shuffling, the dropout and new weights"},
    {"log-dir", 0, "FOLDER", TRAIN, TEXT, FIELD(log_dir), "write a log for TensorBoard"},
    {"stream", 0, "INPUT:AXIS", ALL & ~RUN & ~TRAIN, LIST, FIELD(streamed),
     "take this input's time axis a block at a time"},
    {"block", 0, "[..]N", ALL & ~RUN & ~TRAIN, TEXT, FIELD(block),
     "the steps of a block, or with .. the most (default: 1)"},
    {"quiet", 'q', NULL, COMPILE | TRAIN, FLAG, FIELD(quiet), "print errors only"},
    {"verbose", 'v', NULL, COMPILE, FLAG, FIELD(verbose), "print every stage of the compilation"},
    {"help", 'h', NULL, ALL, FLAG, FIELD(help), "print this"},
    {NULL},
};

void print_command_help(const command *c) {
    printf("Usage: keratin %s %s [OPTION...]\n\n%s.\n\nOptions:\n", c->name, c->operands,
           c->summary);
    for (const option *o = options; o->name; o++) {
        if (!(o->commands & c->bit)) continue;
        int width = o->letter ? printf("  -%c, ", o->letter) : printf("      ");
        width += printf("--%s %s", o->name, o->value ? o->value : "");
        printf("%*s%s\n", 32 - width, "", o->help);
    }
}

/* Values */

/* -1 unless all of `text` is digits. */
static int64_t whole_number(const char *text) {
    if (!*text || text[strspn(text, "0123456789")]) return -1;
    errno = 0;
    int64_t number = strtoll(text, NULL, 10);
    return errno ? -1 : number;
}

static void add_dim(request *r, const char *value) {
    const char *equals = strchr(value, '=');
    bool is_open = equals && strncmp(equals, "=..", 3) == 0;
    int64_t number = equals ? whole_number(equals + (is_open ? 3 : 1)) : -1;
    if (equals == value || number < (is_open ? 1 : 0))
        fail_usage("--dim takes NAME=N, or NAME=..N with N from 1, not '%s'", value);
    char *name = format_text("%.*s", (int)(equals - value), value);
    pins *list = is_open ? &r->maxima : &r->pinned;
    if (find_pin(*list, name)) fail_usage("--dim gives '%s' twice", name);
    list->items[list->count++] = (kt_pin){name, number};
}

static kt_emit emit_kind(const char *value) {
    return CHOOSE("--emit", value, {"llvm", KT_EMIT_LLVM}, {"asm", KT_EMIT_ASM});
}

static int32_t thread_count(const char *value) {
    int64_t count = whole_number(value);
    if (count < 1 || count > MOST_THREADS)
        fail_usage("--threads takes a number from 1 to %d, not '%s'", MOST_THREADS, value);
    return (int32_t)count;
}

static double duration(const char *value) {
    enum { A_DAY = 86400 };
    char *end;
    double seconds = strtod(value, &end);
    if (*end || !(seconds > 0 && seconds <= A_DAY))
        fail_usage("--seconds takes a number above 0 and up to %d, not '%s'", A_DAY, value);
    return seconds;
}

static double learning_rate(const char *value) {
    char *end;
    double rate = strtod(value, &end);
    if (*end || !(rate > 0 && isfinite(rate)))
        fail_usage("--learning-rate takes a number above 0, not '%s'", value);
    return rate;
}

static int64_t byte_count(const option *o, const char *value) {
    static const char units[] = "KMG";
    char *end;
    double bytes = strtod(value, &end);
    const char *unit = *end && !end[1] ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
    if ((*end && !unit) || !(bytes >= 1 && bytes < 0x1p62))
        fail_usage("--%s takes a number of bytes from 1, which may end in K, M or G, not '%s'",
                   o->name, value);
    return (int64_t)bytes;
}

static int64_t integer_from(int64_t least, const option *o, const char *value) {
    int64_t size = whole_number(value + (*value == '-')), number = *value == '-' ? -size : size;
    if (size < 0 || number < least || number > INT32_MAX)
        fail_usage("--%s takes a whole number from %" PRId64 " to %d, not '%s'", o->name, least,
                   INT32_MAX, value);
    return number;
}

static double share(const char *value) {
    char *end;
    double number = strtod(value, &end);
    if (*end || !(number > 0 && number < 1))
        fail_usage("--validation-split takes a number between 0 and 1, not '%s'", value);
    return number;
}

static void append(words *list, const char *word) {
    list->items[list->count++] = word;
}

static void apply(request *r, const option *o, const char *value) {
    void *field = (char *)r + o->field;
    if (o->kind == TEXT && *(const char **)field) fail_usage("--%s is given twice", o->name);
    switch (o->kind) {
    case FLAG: *(bool *)field = true; break;
    case TEXT: *(const char **)field = value; break;
    case LIST: append(field, value); break;
    case DIM: add_dim(r, value); break;
    case EMIT: r->emit = emit_kind(value); break;
    case THREADS: r->threads = thread_count(value); break;
    case SECONDS: r->seconds = duration(value); break;
    case BYTES: *(int64_t *)field = byte_count(o, value); break;
    case COUNT: *(int64_t *)field = integer_from(1, o, value); break;
    case SEED: *(int64_t *)field = integer_from(0, o, value); break;
    case INTEGER: *(kt_optional *)field = KT_SOME(integer_from(INT32_MIN, o, value)); break;
    case SHARE: r->validation_split = share(value); break;
    case RATE: r->learning_rate = learning_rate(value); break;
    }
}

/* Parsing */

/* Takes --name, --name=value, -n and -nvalue. `attached` receives the value, or NULL. */
static const option *find_option(const command *c, const char *word, const char **attached) {
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;
    *attached = word[length] ? word + length + is_long : NULL;
    for (const option *o = options; o->name; o++) {
        bool matches =
            is_long ? strlen(o->name) == length - 2 && !strncmp(o->name, word + 2, length - 2)
                    : o->letter == word[1];
        if (matches && o->commands & c->bit) return o;
    }
    fail_usage("%s has no option '%.*s'", c->name, (int)length, word);
}

/* Returns the last argument that it used. */
static char **parse_option(request *r, const command *c, char **argument) {
    const char *value;
    const option *o = find_option(c, *argument, &value);
    if (value && !o->value) fail_usage("--%s takes no value", o->name);
    if (!value && o->value) value = *++argument;
    if (!value && o->value) fail_usage("--%s needs a value: %s", o->name, o->value);
    apply(r, o, value ? value : "");
    return argument;
}

request request_parse(const command *c, char **arguments) {
    size_t count = 0;
    while (arguments[count])
        count++;
    request r = request_new(count);
    bool takes_options = true;
    for (char **argument = arguments; *argument; argument++) {
        if (takes_options && strcmp(*argument, "--") == 0)
            takes_options = false;
        else if (takes_options && (*argument)[0] == '-' && (*argument)[1])
            argument = parse_option(&r, c, argument);
        else if (r.model)
            append(&r.inputs, *argument);
        else
            r.model = *argument;
    }
    if (!r.help) request_settle(&r, c);
    return r;
}
