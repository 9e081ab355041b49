#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model.h"
#include "runtime/abi.h"
#include "stores.h"

TestSuite(checkpoints, .init = enter_empty_folder, .fini = remove_folder);

static const char path[] = "état 1.safetensors";

#define A TENSOR("a", "F32", "1", "0,4")
#define B TENSOR("b", "F32", "1", "4,8")
static const float file_data[] = {10, 20, 30, 40};

Test(checkpoints, the_file_is_laid_out_as_safetensors) {
    kt_store *store = kt_store_new();
    add(store, "q\"\n", KT_U8, KT_SHAPE(1), (uint8_t[]){7});
    add(store, "n", KT_I64, KT_SCALAR, (int64_t[]){258});
    cr_assert_eq(kt_store_save(store, "saved", NULL), KT_OK);
    write_safetensors(
        path,
        "{" TENSOR("n", "I64", "", "0,8") "," TENSOR("q\\\"\\u000a", "U8", "1", "8,9") "}"
                                                                                       "       ",
        "\2\1\0\0\0\0\0\0\7", 9);
    cr_expect(same_files("saved", path), "%s", read_whole("saved").data + 8);
    kt_store_release(store);
}

Test(checkpoints, a_refused_file_changes_no_variable) {
    static const struct {
        const char *header;
        size_t bytes;
        const char *message;
    } cases[] = {
        {"{" A "," B "," TENSOR("c", "F32", "1", "8,12") "}", 12,
         "tensor 'c': the file has it, but"},
        {"{" A "}", 4, "tensor 'b': the file lacks it"},
        {"{" A "," TENSOR("b", "F32", "1,1", "4,8") "}", 8,
         "tensor 'b': the file has float32[1,1], but the variable is float32[1]"},
        {"{" A "," TENSOR("b", "I32", "1", "4,8") "}", 8, "tensor 'b': the file has int32[1]"},
        {"{" A "," TENSOR("a", "F32", "1", "4,8") "}", 8, "tensor 'a': the file has it twice"},
        {"{" A "," B "}", 7, "tensor 'b': the file ends before"},
        {"{" A "," B "}", 9, "data that no tensor covers"},
        {"{" A "," TENSOR("b", "F32", "1", "2,6") "}", 6, "tensor 'b': its data overlaps"},
        {"{" A "," TENSOR("b", "F32", "2", "4,8") "}", 8, "tensor 'b': its data_offsets do not"},
        {"{" A "," TENSOR("b", "F8_E4M3", "4", "4,8") "}", 8, "tensor 'b': its dtype is not"},
        {"{" A "," TENSOR("b", "F32", "-1", "4,8") "}", 8, "tensor 'b': a size is negative"},
        {"{" TENSOR("b", "U8", "4294967296,4294967296", "0,0") "}", 0, "its shape is too large"},
        {"{" TENSOR("b", "U8", "0,4294967296,4294967296", "0,0") "}", 0, "its shape is too large"},
        {"{" TENSOR("b", "U8", "1,1,1,1,1,1,1,1,1,1,1,1,1", "0,1") "}", 1, "rank is above 12"},
        {"{" TENSOR("\\ud800", "U8", "1", "0,1") "}", 1, "a name is not valid text"},
        {"{" A "," B ",}", 8, "not valid JSON"},
        {"{" A "," B "} x", 8, "not valid JSON"},
        {"", 0, "not valid JSON"},
    };
    kt_store *store = pair(1, 2);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        kt_message error = {""};
        write_safetensors(path, cases[i].header, file_data, cases[i].bytes);
        cr_expect_eq(kt_store_load(store, path, NULL, &error), KT_ERROR_FILE);
        expect_text(error.text, cases[i].message);
        expect_text(error.text, path);
        cr_expect(first_float(store, "a") == 1 && first_float(store, "b") == 2);
    }
    kt_store_release(store);
}

Test(checkpoints, options_allow_extra_and_missing_tensors) {
    kt_store *store = pair(1, 2);
    write_safetensors(path, "{" A "," TENSOR("c", "F32", "1", "4,8") "}", file_data, 8);
    cr_expect_neq(kt_store_load(store, path, KT_LOAD(.ignore_extra = true), NULL), KT_OK);
    cr_expect_neq(kt_store_load(store, path, KT_LOAD(.allow_missing = true), NULL), KT_OK);
    cr_expect_eq(kt_store_load(store, path, KT_LOAD(.ignore_extra = 1, .allow_missing = 1), NULL),
                 KT_OK);
    cr_expect(first_float(store, "a") == 10 && first_float(store, "b") == 2);
    cr_expect_eq(kt_store_count(store), 2);
    cr_assert_eq(kt_store_load(store, path, KT_LOAD(.add_extra = 1, .allow_missing = 1), NULL),
                 KT_OK);
    cr_expect_eq(first_float(store, "c"), 20);
    kt_store_release(store);
}

Test(checkpoints, an_ignored_tensor_may_have_any_dtype) {
    kt_store *store = pair(1, 2);
    write_safetensors(path, "{" A "," B "," TENSOR("q", "F8_E4M3", "3", "8,11") "}", file_data, 11);
    cr_expect_eq(kt_store_load(store, path, KT_LOAD(.add_extra = 1), NULL), KT_ERROR_FILE);
    cr_expect_eq(kt_store_load(store, path, KT_LOAD(.ignore_extra = 1), NULL), KT_OK);
    cr_expect_eq(first_float(store, "b"), 20);
    kt_store_release(store);
}

Test(checkpoints, a_load_in_which_no_name_matches_fails) {
    const kt_load_options *loose = KT_LOAD(.ignore_extra = 1, .allow_missing = 1);
    kt_store *store = pair(1, 2), *other = kt_store_new(), *empty = kt_store_new();
    kt_message error;
    kt_store_save(other, path, NULL);
    cr_expect_eq(kt_store_load(store, path, loose, &error), KT_ERROR_FILE);
    expect_text(error.text, "no name matches");

    add(other, "module.a", KT_F32, KT_SHAPE(1), file_data);
    for (kt_store **each = (kt_store *[]){store, other, NULL}; *each; each++) {
        add(*each, KT_RT_RANDOM_SEED, KT_U64, KT_SCALAR, NULL); /* which is no match */
        add(*each, KT_RT_RANDOM_CALLS, KT_U64, KT_SCALAR, NULL);
    }
    kt_store_save(other, path, NULL);
    cr_expect_eq(kt_store_load(store, path, loose, &error), KT_ERROR_FILE);
    expect_text(error.text, "the file has such as 'module.a', and the variables such as 'a'");
    cr_expect_eq(kt_store_load(empty, path, loose, NULL), KT_OK, "there is nothing to miss");
    kt_store_release(store);
    kt_store_release(other);
    kt_store_release(empty);
}

Test(checkpoints, halves_fill_f32_variables_but_not_the_reverse) {
    kt_store *halves = kt_store_new(), *wide = kt_store_new();
    add(halves, "f", KT_F16, KT_SHAPE(3), (uint16_t[]){0x3c00, 0xc100, 0x0001});
    add(halves, "b", KT_BF16, KT_SHAPE(3), (uint16_t[]){0x3f80, 0xc020, 0x7f00});
    add(wide, "f", KT_F32, KT_SHAPE(3), NULL);
    add(wide, "b", KT_F32, KT_SHAPE(3), NULL);
    kt_store_save(halves, path, NULL);
    cr_assert_eq(kt_store_load(wide, path, KT_LOAD(.map = 1), NULL), KT_OK);
    cr_expect_arr_eq(floats_of(wide, "f"), ((float[]){1, -2.5F, 0x1p-24F}), 3 * sizeof(float));
    cr_expect_arr_eq(floats_of(wide, "b"), ((float[]){1, -2.5F, 0x1p127F}), 3 * sizeof(float));
    kt_store_save(wide, path, NULL);
    cr_expect_eq(kt_store_load(halves, path, NULL, NULL), KT_ERROR_FILE);
    kt_store_release(halves);
    kt_store_release(wide);
}

Test(checkpoints, a_fault_in_the_last_byte_changes_no_variable) {
    kt_store *store = pair(1, 2);
    kt_message error;
    add(store, "c", KT_BOOL, KT_SHAPE(4), NULL);
    write_safetensors(path, "{" A "," B "," TENSOR("c", "BOOL", "4", "8,12") "}",
                      (uint32_t[]){7, 7, 2 << 24}, 12);
    cr_expect_eq(kt_store_load(store, path, NULL, &error), KT_ERROR_FILE);
    expect_text(error.text, "tensor 'c': a bool is neither");
    cr_expect(first_float(store, "a") == 1 && first_float(store, "b") == 2);
    kt_store_release(store);
}

Test(checkpoints, the_random_generator_may_be_on_one_side_only_but_not_by_half) {
    kt_store *plain = pair(1, 2), *drawing = pair(3, 4);
    kt_message error;
    add(drawing, KT_RT_RANDOM_SEED, KT_U64, KT_SCALAR, NULL);
    kt_store_save(drawing, "half", NULL);
    add(drawing, KT_RT_RANDOM_CALLS, KT_U64, KT_SCALAR, NULL);
    kt_store_save(drawing, "drawing", NULL);
    kt_store_save(plain, "plain", NULL);
    cr_expect_eq(kt_store_load(plain, "drawing", NULL, NULL), KT_OK);
    cr_expect_eq(kt_store_load(drawing, "plain", NULL, NULL), KT_OK);
    cr_expect(first_float(plain, "a") == 3 && first_float(drawing, "a") == 1);
    cr_expect_eq(kt_store_load(drawing, "half", NULL, &error), KT_ERROR_FILE);
    expect_text(error.text, KT_RT_RANDOM_CALLS "': the file lacks it");
    kt_store_release(plain);
    kt_store_release(drawing);
}

Test(checkpoints, reads_json_as_other_writers_spell_it) {
    write_safetensors(
        path,
        "{ \"__metadata__\" : {\"k\": \"}\\\"\"},\n"
        " \"\\u00e9\\ud83d\\ude00\\/\": {\"data_offsets\": [4, 8], \"x\": [{}, null],\n"
        "   \"shape\": [ ], \"dtype\": \"F32\"}, " A "}  ",
        file_data, 8);
    kt_store *store = kt_store_new();
    kt_message error;
    cr_assert_eq(kt_store_load(store, path, KT_LOAD(.add_extra = true), &error), KT_OK, "%s",
                 error.text);
    cr_expect(first_float(store, "a") == 10 && first_float(store, "é😀/") == 20);
    kt_store_release(store);
}

Test(checkpoints, every_cut_is_refused_and_no_changed_byte_crashes) {
    kt_store *store = pair(1, 2);
    kt_store_save(store, path, NULL);
    contents whole = read_whole(path);
    for (size_t i = 0; i < whole.size; i++) {
        write_whole(path, whole.data, i);
        cr_expect_eq(kt_store_load(store, path, NULL, NULL), KT_ERROR_FILE);
        char kept = whole.data[i];
        for (const char *other = "\"\\9[}\xff"; *other; other++) {
            whole.data[i] = *other;
            write_whole(path, whole.data, whole.size);
            kt_store_load(store, path, NULL, NULL);
        }
        whole.data[i] = kept;
    }
    kt_store_release(store);
}

Test(checkpoints, resuming_gives_the_bits_of_not_stopping) {
    kt_graph *steady = new_classifier(), *stopped = new_classifier(), *resumed = new_classifier();
    float loss = train_classifier(steady, 0, 6);
    train_classifier(stopped, 0, 3);
    cr_assert_eq(kt_store_save(kt_graph_store(stopped), path, NULL), KT_OK);
    cr_assert_eq(kt_store_load(kt_graph_store(resumed), path, NULL, NULL), KT_OK);
    cr_expect_eq(train_classifier(resumed, 3, 6), loss);
    kt_store_save(kt_graph_store(steady), "steady", NULL);
    kt_store_save(kt_graph_store(resumed), "resumed", NULL);
    cr_expect(same_files("steady", "resumed") && !same_files("steady", path));
    kt_graph_free(steady);
    kt_graph_free(stopped);
    kt_graph_free(resumed);
}

Test(checkpoints, compiled_code_sees_what_is_loaded) {
    enum { N = 64 };
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(N, N));
    kt_tensor *w = kt_eye(g, "w", KT_F32, N);
    kt_function(g, "f", KT_LIST(x), KT_LIST(kt_dot(x, kt_transpose(w))), NULL);
    kt_store_save(kt_graph_store(g), path, NULL);
    static float in[N * N], out[N * N];
    kt_set_value(w, in, sizeof in);
    kt_module *module = kt_jit(g, NULL);
    in[1] = 3;
    kt_call(module, "f", NULL, KT_INPUTS(in), KT_OUTPUTS(out));
    cr_expect_eq(out[1], 0);
    cr_assert_eq(kt_store_load(kt_module_store(module), path, NULL, NULL), KT_OK);
    kt_call(module, "f", NULL, KT_INPUTS(in), KT_OUTPUTS(out));
    cr_expect_eq(out[1], 3);
    kt_module_free(module);
    kt_graph_free(g);
}

Test(checkpoints, an_instance_keeps_the_reason) {
    const kt_rt_variable variable = {"a", KT_F32, 1, (int64_t[]){1}, (float[]){5}};
    const kt_rt_program program = {KT_RT_ABI_VERSION, .variable_count = 1, .variables = &variable};
    kt_instance *instance = kt_rt_open(&program, NULL);
    cr_assert_eq(kt_instance_save(instance, "own"), KT_OK);
    write_safetensors(path, "{" A "," B "}", file_data, 8);
    cr_expect_eq(kt_instance_load(instance, path), KT_ERROR_FILE);
    expect_text(kt_instance_error(instance), "tensor 'b'");
    cr_expect_eq(kt_instance_save(instance, "no/such/folder"), KT_ERROR_FILE);
    expect_text(kt_instance_error(instance), "cannot save 'no/such/folder': No such file");
    cr_expect_eq(kt_instance_load(instance, "own"), KT_OK);
    cr_expect_null(kt_instance_error(instance));
    cr_expect_eq(kt_instance_load(instance, NULL), KT_ERROR_ARGUMENT);
    kt_rt_close(instance);
}

/* Past the limit on a file's size, a write fails as on a full disk, or else raises SIGXFSZ. */
static int status_of_cramped_save(void (*on_signal)(int)) {
    kt_store *store = pair(1, 2);
    kt_store_save(store, path, NULL);
    kt_store_save(store, "copy", NULL);
    add(store, "large", KT_F32, KT_SHAPE(1 << 16), NULL);
    pid_t child = fork();
    if (!child) {
        signal(SIGXFSZ, on_signal);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 16, 1 << 16});
        _exit((int)kt_store_save(store, path, NULL));
    }
    int status = 0;
    waitpid(child, &status, 0);
    kt_store_release(store);
    return status;
}

static void die(int signal) {
    (void)signal;
    raise(SIGKILL);
}

Test(checkpoints, a_full_disk_leaves_the_old_file_and_no_draft) {
    int status = status_of_cramped_save(SIG_IGN);
    cr_expect(WIFEXITED(status) && WEXITSTATUS(status) == KT_ERROR_FILE);
    cr_expect(same_files(path, "copy"));
    cr_expect_eq(count_files(), 2);
}

Test(checkpoints, a_kill_leaves_the_old_file) {
    int status = status_of_cramped_save(die);
    cr_expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    cr_expect(same_files(path, "copy"));
}

Test(checkpoints, a_save_keeps_permissions_and_replaces_only_regular_files) {
    kt_store *store = pair(1, 2);
    struct stat facts;
    kt_message error;
    write_whole(path, "", 0);
    chmod(path, 0600);
    cr_assert(kt_store_save(store, path, NULL) == KT_OK && stat(path, &facts) == 0);
    cr_expect_eq(facts.st_mode & 0777, 0600);
    cr_assert_eq(mkfifo("pipe", 0600), 0);
    cr_expect_eq(kt_store_save(store, "pipe", &error), KT_ERROR_FILE);
    expect_text(error.text, "not a regular file");
    cr_expect_eq(kt_store_load(store, "pipe", NULL, NULL), KT_ERROR_FILE);
    kt_store_release(store);
}
