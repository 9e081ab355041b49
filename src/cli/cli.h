/* The keratin command. It uses the public API alone, and any failure ends the process. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include "keratin/keratin.h"

/* options.c */

struct request;

typedef enum {
    COMPILE = 1 << 0,
    RUN = 1 << 1,
    BENCH = 1 << 2,
    INSPECT = 1 << 3,
    TRAIN = 1 << 4
} command_bit;

typedef struct {
    const char *name;
    command_bit bit;
    const char *operands, *summary;
    void (*run)(const struct request *r, kt_graph *g);
} command;

typedef struct {
    const char **items;
    size_t count;
} words;

typedef struct {
    kt_pin *items;
    size_t count;
} pins;

/* N, or ..N for a size that is open up to N. */
typedef struct {
    int64_t size;
    bool is_open;
} extent;

typedef struct source source;

/* The command line. */
typedef struct request {
    const char *model;
    words inputs, outputs, op_libraries, trainable, states, streamed;
    pins pinned, maxima;
    const char *function, *weights, *save, *target, *cpu, *loss, *output_is, *optimizer;
    extent block;
    const char *quantize;
    words calibration;
    kt_emit emit;
    int32_t threads;
    int64_t memory_budget, data_max;
    double seconds, learning_rate;
    bool ignore_extra, allow_missing, freeze, fast_math, check_finite, train;
    bool with_runtime, external_weights, shared, self_test, dot, quiet, verbose, help;

    /* Of training */
    words validation;
    const char *loss_on, *schedule, *log_dir;
    kt_optional class_axis, ignore_label;
    int64_t new_head, lora, epochs, batch_size, seed;
    double validation_split;
    bool no_shuffle;

    const kt_onnx_model *imported; /* the model, if it is an ONNX one */
    source **sources;              /* the files that have been read for it so far */
} request;

/* `arguments` follow the command's name, and end with NULL. */
request request_parse(const command *c, char **arguments);
void print_command_help(const command *c);

/* request.c */

/* With the defaults, and room in each list for so many words. */
request request_new(size_t most_words);

/* Fails unless the options go together, and adds what the command implies. */
void request_settle(request *r, const command *c);
void request_drop_pins(request *r);
void request_free(request *r);

/* common.c */

enum { EXIT_USAGE = 2 };

#define FORMATS __attribute__((format(printf, 1, 2)))
_Noreturn void fail(const char *format, ...) FORMATS;
_Noreturn void fail_usage(const char *format, ...) FORMATS;

typedef struct {
    const char *name;
    int number;
} choice;

/* The number of the choice that an option names. A NULL `value` takes the first. */
#define CHOOSE(flag, value, ...) choose(flag, value, (const choice[]){__VA_ARGS__, {NULL}})
int choose(const char *flag, const char *value, const choice *choices);

/* Before text that replaces a terminal's last line. */
#define ERASE_LINE "\r\033[K"

/* Fails with the graph's error, if it has one. */
void check_graph(const kt_graph *g);

/* Zeroed. */
void *allocate(size_t count, size_t size);

/* A new string. */
char *format_text(const char *format, ...) FORMATS;

/* Ends a line about an output. `name` may be NULL. */
void print_output_type(const kt_tensor *output, const char *name);

/* Adds to a list with commas, which starts as NULL. */
void append_name(char **list, const char *name);

bool ends_with(const char *text, const char *ending);
double seconds_now(void);

/* Such as "1.5 MiB", "12.3G" and "40.1 us". */
typedef struct {
    char text[32];
} figure;
figure bytes_figure(double bytes);
figure count_figure(double count);
figure time_figure(double seconds);

/* NULL if it is not there. */
const kt_pin *find_pin(pins list, const char *name);

/* model.c */

/* Takes out of the request the pins that an ONNX model has built in. */
kt_graph *load_model(request *r);

/* Reads function `index` of those that the request is about: one, or all. False past the last. */
bool selected_function(const request *r, const kt_graph *g, size_t index, kt_function_info *info);

/* Fails unless the request is about exactly one. */
kt_function_info only_function(const request *r, const kt_graph *g);

/* Adds " --dim SIZE=N" to a string that starts as NULL, unless it is there. */
void append_dim_flag(char **flags, const char *size);

/* The same for each size of the function that neither the model nor --dim bounds. */
void append_unbounded_sizes(char **flags, const request *r, kt_graph *g, const char *function);
void require_bounded_sizes(const request *r, kt_graph *g);

/* What every command that compiles takes from the request. */
kt_compile_options compile_options_of(const request *r);

/* sources.c */

/* The one role in which a file may be replaced, by a checkpoint. */
#define CHECKPOINT_ROLE "is the checkpoint of --weights"

/* The role completes "'PATH' ...", and `owner`, unless it is NULL, follows it in quotes. */
void note_source(const request *r, const char *path, const char *role, const char *owner);

/* Its user is the request. */
kt_file_callback note_model_values;

/* Fails if `output` is a file that has been read, other than in `allowed_role`, which may be NULL.
 */
void protect_sources(const request *r, const char *output, const char *allowed_role);
void free_sources(source *last);

/* A new string, such as "out/.". */
char *folder_of(const char *path);

/* By any path or link, and whether or not it exists yet. */
bool is_same_file(const char *a, const char *b);

/* onnx.c */

bool is_onnx(const char *path);

/* Declares `predict`, and `train` and `evaluate` if the request asks for them. */
void import_onnx(request *r, kt_graph *g);

/* quantize.c */

kt_weights_format weights_format_named(const char *name);

/* Narrows the weights that no function writes, and says what that did. */
void quantize_model(const request *r, kt_graph *g);

/* stream.c. Declares `stream`, and makes the request about it alone unless that is to train. */
void declare_stream(request *r, kt_graph *g);

/* call.c */

/* A function with its arguments, ready to be compiled and called. */
typedef struct {
    kt_function_info function;
    pins sizes;        /* each that it uses, with its value */
    pins pinned;       /* those that are not left open */
    int64_t *open;     /* the values of the others */
    kt_array **arrays; /* the inputs, then the outputs */
    void **data;
} call;

/* Reads the request's input files. With `invents`, it makes up the inputs that have none, and takes
 * the sizes that nothing gives at their maximum. */
call call_prepare(const request *r, kt_graph *g, kt_function_info function, bool invents);
kt_module *call_compile(const call *c, const request *r, kt_graph *g, bool profile);
void call_run(const call *c, kt_module *module);

/* After the last run, gives the outputs that depend on data their real shapes. */
void call_cut_outputs(const call *c, const kt_module *module);
void call_free(call *c);

/* inputs.c. Fills `inputs` from the files, in the function's dtypes; those without one stay NULL.
 */
void read_inputs(const request *r, const kt_function_info *function, kt_array **inputs);

/* monitor.c */

typedef struct monitor monitor;
monitor *monitor_open(const request *r, kt_graph *g, const kt_fit_progress *progress);
void monitor_update(monitor *m); /* after each step */
void monitor_close(monitor *m);

/* One file each. */
void compile_command(const request *r, kt_graph *g);
void run_command(const request *r, kt_graph *g);
void train_command(const request *r, kt_graph *g);
void bench_command(const request *r, kt_graph *g);
void inspect_command(const request *r, kt_graph *g);

#endif
