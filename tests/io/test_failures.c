/* Failures that come half way through a load or a save. */
#include <errno.h>
#include <string.h>

#include "runtime/load.h"
#include "stores.h"

TestSuite(failures, .init = enter_empty_folder, .fini = remove_folder);

static int reads_left;

static const char *open_nothing(kt_rt_tensor_source *source) {
    (void)source;
    return NULL;
}

static const char *read_nines(kt_rt_tensor_source *source, const kt_rt_tensor_entry *tensor,
                              void *data) {
    (void)source, (void)tensor;
    if (!reads_left--) return "the disk failed";
    if (data) *(float *)data = 9;
    return NULL;
}

Test(failures, a_read_error_changes_nothing_or_says_that_it_did) {
    for (int good_reads = 0; good_reads < 4; good_reads++) {
        kt_rt_tensor_entry tensors[] = {{"a", KT_F32, 1, {1}}, {"b", KT_F32, 1, {1}}};
        kt_rt_tensor_source source = {"disk", .tensors = tensors, .count = 2, .open = open_nothing,
                                      .read = read_nines};
        kt_store *store = pair(1, 2);
        kt_message error;
        reads_left = good_reads;
        cr_expect_eq(kt_rt_load(store, &source, NULL, &error), KT_ERROR_FILE);
        expect_text(error.text, "the disk failed");
        cr_expect_eq(first_float(store, "a"), good_reads == 3 ? 9 : 1);
        cr_expect_eq(strstr(error.text, "partly overwritten") != NULL, good_reads >= 2);
        kt_store_release(store);
    }
}

/* The linker sends every rename here. */
static const char *refused_place;
int real_rename(const char *from, const char *to) __asm__("__real_rename");
int watched_rename(const char *from, const char *to) __asm__("__wrap_rename");

int watched_rename(const char *from, const char *to) {
    if (!refused_place || strcmp(to, refused_place) != 0) return real_rename(from, to);
    refused_place = NULL;
    errno = EIO;
    return -1;
}

Test(failures, a_failed_rename_undoes_the_earlier_ones) {
    kt_graph *g = kt_graph_new();
    kt_zeros(g, "w", KT_F32, KT_SHAPE(2));
    for (size_t old_files = 0; old_files <= 2; old_files += 2) {
        if (old_files) write_whole("net.ktg", "old text", 8);
        if (old_files) write_whole("net.safetensors", "old values", 10);
        refused_place = "net.safetensors";
        cr_expect_eq(kt_graph_save(g, "net.ktg", NULL), KT_ERROR_FILE);
        expect_error(g, "cannot write 'net.safetensors'");
        cr_expect_eq(count_files(), old_files);
    }
    cr_expect_str_eq(read_whole("net.ktg").data, "old text");
    cr_expect_str_eq(read_whole("net.safetensors").data, "old values");
    kt_graph_free(g);
}
