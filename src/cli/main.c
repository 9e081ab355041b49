/* Choosing the command. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli.h"

static const command commands[] = {
    {"compile", COMPILE, "MODEL -o FOLDER/NAME", "Compile a model to NAME.o and NAME.h",
     compile_command},
    {"run", RUN, "MODEL [[NAME=]FILE...]", "Call a function on .npy, .npz or safetensors inputs",
     run_command},
    {"train", TRAIN, "MODEL [NAME=]DATA... -o OUT",
     "Train on a data set, and write a checkpoint or an ONNX model", train_command},
    {"bench", BENCH, "MODEL [[NAME=]FILE...]", "Time the functions and each of their kernels",
     bench_command},
    {"inspect", INSPECT, "MODEL", "List functions, shapes, parameters, FLOPs and memory",
     inspect_command},
    {NULL},
};

static void print_help(void) {
    printf("Usage: keratin COMMAND MODEL [OPTION...]\n\n"
           "MODEL is a graph, NAME.ktg, with its values in NAME.safetensors, or an ONNX model,\n"
           "NAME.onnx.\n\nCommands:\n");
    for (const command *c = commands; c->name; c++)
        printf("  %-9s%s\n", c->name, c->summary);
    printf("\n'keratin COMMAND --help' lists a command's options, and 'keratin --version' prints "
           "the\nversion.\n");
}

static void execute(const command *c, char **arguments) {
    request r = request_parse(c, arguments);
    if (r.help) {
        print_command_help(c);
    } else {
        r.sources = &(source *){NULL};
        kt_graph *g = load_model(&r);
        c->run(&r, g);
        kt_graph_free(g);
        free_sources(*r.sources);
    }
    request_free(&r);
}

int main(int argc, char **argv) {
    if (argc < 2) fail_usage("name a command: compile, run, train, bench or inspect");
    const command *c = commands;
    while (c->name && strcmp(c->name, argv[1]) != 0)
        c++;
    if (c->name)
        execute(c, argv + 2);
    else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        print_help();
    else if (strcmp(argv[1], "--version") == 0)
        printf("keratin " KERATIN_VERSION "\n");
    else
        fail_usage("there is no command '%s'; there are compile, run, train, bench and inspect",
                   argv[1]);
    if (fflush(stdout) != 0 || ferror(stdout)) fail("cannot write the output: %s", strerror(errno));
    return 0;
}
