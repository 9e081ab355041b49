/* The one table of options, which parsing and --help both read. */
#include <stdio.h>
#include <string.h>

#include "values.h"

typedef struct {
    const char *name;
    char letter;
    const char *value; /* as the help calls it */
    unsigned commands;
    value_reader *read;
    size_t field; /* of the request, which `read` fills */
    const char *help;
} option;

enum { ALL = COMPILE | RUN | BENCH | INSPECT | TRAIN };
#define FIELD(name) offsetof(request, name)

static const option options[] = {
    {"output", 'o', "FOLDER/NAME", COMPILE, read_word, FIELD(outputs),
     "where to write; NAME starts every exported name"},
    {"output", 'o', "FILE", RUN, read_word, FIELD(outputs),
     "one .safetensors, or a .npy for each output (default: print)"},
    {"output", 'o', "OUT", TRAIN, read_word, FIELD(outputs),
     "a checkpoint, or NAME.onnx with the new weights"},
    {"function", 'f', "NAME", ALL & ~TRAIN, read_text, FIELD(function), "take this function alone"},
    {"dim", 0, "NAME=[..]N", ALL, read_dim, 0, "pin a size to N, or with .. leave it open up to N"},
    {"data-max", 0, "N", ALL, read_count, FIELD(data_max),
     "bound the sizes that depend on data and have no bound"},
    {"target", 0, "TARGET", COMPILE, read_text, FIELD(target),
     "the system to compile for, such as aarch64-linux"},
    {"cpu", 0, "CPU", ALL, read_text, FIELD(cpu), "native, a level such as avx2, or a CPU's name"},
    {"with-runtime", 0, NULL, COMPILE, read_flag, FIELD(with_runtime),
     "also write keratin_rt.c and keratin_rt.h"},
    {"external-weights", 0, NULL, COMPILE, read_flag, FIELD(external_weights),
     "put the variables in NAME.safetensors"},
    {"freeze", 0, NULL, ALL, read_flag, FIELD(freeze),
     "make constants of the variables that stay as is"},
    {"quantize", 0, "FORMAT", ALL, read_text, FIELD(quantize),
     "narrow frozen weights to int8, int4, f16 or bf16"},
    {"calibrate", 0, "FILE", ALL, read_word, FIELD(calibration),
     "sample inputs, for int8 activations too"},
    {"fast-math", 0, NULL, ALL, read_flag, FIELD(fast_math),
     "allow faster algorithms that are less exact"},
    {"check-finite", 0, NULL, ALL, read_flag, FIELD(check_finite),
     "fail a step whose loss or gradient is not finite"},
    {"memory-budget", 0, "BYTES", ALL, read_bytes, FIELD(memory_budget),
     "recompute until it fits in so much, such as 64M"},
    {"shared", 0, NULL, COMPILE, read_flag, FIELD(shared), "also link a shared library"},
    {"emit", 0, "llvm|asm", COMPILE, read_emit, FIELD(emit),
     "write NAME.ll or NAME.s in place of NAME.o"},
    {"self-test", 0, NULL, COMPILE, read_flag, FIELD(self_test),
     "also write a C program that checks the object"},
    {"save", 0, "FILE", RUN, read_text, FIELD(save), "write a checkpoint after the call"},
    {"threads", 0, "N", RUN | TRAIN | BENCH, read_threads, FIELD(threads),
     "the number of threads (default: one a core)"},
    {"seconds", 0, "S", BENCH, read_seconds, FIELD(seconds),
     "how long to time each function (default: 1)"},
    {"dot", 0, NULL, INSPECT, read_flag, FIELD(dot), "draw the fused kernels for Graphviz instead"},
    {"weights", 0, "FILE", ALL, read_text, FIELD(weights),
     "load this checkpoint into the variables"},
    {"ignore-extra", 0, NULL, ALL, read_flag, FIELD(ignore_extra),
     "the checkpoint may have tensors that the model lacks"},
    {"allow-missing", 0, NULL, ALL, read_flag, FIELD(allow_missing),
     "the checkpoint may lack some of the variables"},
    {"op-library", 0, "FILE", ALL, read_word, FIELD(op_libraries),
     "register the custom ops of a shared object"},
    {"state", 0, "IN=OUT", ALL & ~TRAIN, read_word, FIELD(states),
     "an ONNX input and its next value; * matches any text"},
    {"train", 0, NULL, ALL & ~TRAIN, read_flag, FIELD(train),
     "add 'train' and 'evaluate' to an ONNX model"},
    {"loss", 0, "NAME", ALL, read_text, FIELD(loss), "such as mean_squared_error"},
    {"loss-on", 0, "OUTPUT", ALL, read_text, FIELD(loss_on),
     "the output to train (default: the first of floats)"},
    {"class-axis", 0, "AXIS", ALL, read_integer, FIELD(class_axis),
     "the output's axis of classes (default: the last)"},
    {"ignore-label", 0, "N", ALL, read_integer, FIELD(ignore_label),
     "leave out the rows with this label, such as -100"},
    {"output-is", 0, "KIND", ALL, read_text, FIELD(output_is),
     "logits or probabilities (default: by the last ops)"},
    {"optimizer", 0, "NAME", ALL, read_text, FIELD(optimizer),
     "adam (default), adamw, rmsprop or sgd"},
    {"learning-rate", 0, "RATE", ALL, read_rate, FIELD(learning_rate),
     "the optimizer's, at the start"},
    {"trainable", 0, "GLOB", ALL, read_word, FIELD(trainable),
     "train only the weights or the nodes that match"},
    {"new-head", 0, "N", ALL, read_count, FIELD(new_head),
     "start the last layer anew, with N classes"},
    {"lora", 0, "RANK", ALL, read_count, FIELD(lora),
     "train adapters of this rank, and freeze the rest"},
    {"epochs", 0, "N", TRAIN, read_count, FIELD(epochs), "the passes over the data (default: 1)"},
    {"batch-size", 0, "N", TRAIN, read_count, FIELD(batch_size),
     "the rows of a step (default: the model's, or 32)"},
    {"schedule", 0, "KIND", TRAIN, read_text, FIELD(schedule),
     "of the rate: constant (default), or linear up and down"},
    {"validation", 0, "DATA", TRAIN, read_word, FIELD(validation),
     "evaluate on this after each epoch"},
    {"validation-split", 0, "SHARE", TRAIN, read_share, FIELD(validation_split),
     "or on this share of the rows, such as 0.1"},
    {"no-shuffle", 0, NULL, TRAIN, read_flag, FIELD(no_shuffle), "take the rows in their order"},
    {"seed", 0, "N", TRAIN, read_seed, FIELD(seed),
     "of the shuffling, the dropout and new weights"},
    {"log-dir", 0, "FOLDER", TRAIN, read_text, FIELD(log_dir), "write a log for TensorBoard"},
    {"stream", 0, "INPUT:AXIS", ALL & ~RUN & ~TRAIN, read_word, FIELD(streamed),
     "take this input's time axis a block at a time"},
    {"block", 0, "[..]N", ALL & ~RUN & ~TRAIN, read_block, FIELD(block),
     "the steps of a block, or with .. the most (default: 1)"},
    {"quiet", 'q', NULL, COMPILE | TRAIN, read_flag, FIELD(quiet), "print errors only"},
    {"verbose", 'v', NULL, COMPILE, read_flag, FIELD(verbose),
     "print every stage of the compilation"},
    {"help", 'h', NULL, ALL, read_flag, FIELD(help), "print this"},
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
    o->read((option_value){(char *)r + o->field, o->name, value});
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
            r.inputs.items[r.inputs.count++] = *argument;
        else
            r.model = *argument;
    }
    if (!r.help) request_settle(&r, c);
    return r;
}
