/* What a summary refuses, and what a failed write leaves behind. */
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "keratin/summary.h"
#include "tests/io/folder.h"

TestSuite(summary, .init = enter_empty_folder, .fini = remove_folder);

static kt_message error;

static contents only_file(void) {
    glob_t found;
    cr_assert(glob("*tfevents*", 0, NULL, &found) == 0 && found.gl_pathc == 1);
    contents file = read_whole(found.gl_pathv[0]);
    globfree(&found);
    return file;
}

static void limit_file_size(rlim_t bytes) {
    struct rlimit limit;
    signal(SIGXFSZ, SIG_IGN);
    cr_assert(getrlimit(RLIMIT_FSIZE, &limit) == 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    cr_assert(setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

Test(summary, names_a_folder_that_cannot_be_made) {
    write_whole("taken", "", 0);
    cr_expect_null(kt_summary_open("taken/run", &error));
    expect_text(error.text, "'taken/run': Not a directory");
    cr_expect_null(kt_summary_open("taken", &error));
    expect_text(error.text, "'taken': Not a directory");
    cr_expect_null(kt_summary_open("", NULL));
    cr_expect_null(kt_summary_open(NULL, &error));
    expect_text(error.text, "NULL");
    cr_expect_eq(kt_summary_scalar(NULL, "loss", 0, 1, NULL), KT_ERROR_ARGUMENT);
    kt_summary_close(NULL);
}

Test(summary, refuses_a_tag_that_would_spoil_the_file) {
    kt_summary *summary = kt_summary_open(".", NULL);
    size_t size = only_file().size;
    const char *not_utf8[] = {
        "caf\xE9",      "\x80",         "\xC0\x80",         "\xE2\x82",
        "\xED\xA0\x80", "\xE0\x9F\xBF", "\xF4\x90\x80\x80", "\xF8\x90\x80\x80"};
    for (size_t i = 0; i < sizeof not_utf8 / sizeof *not_utf8; i++) {
        cr_expect_eq(kt_summary_scalar(summary, not_utf8[i], 0, 1, &error), KT_ERROR_ARGUMENT);
        expect_text(error.text, "not UTF-8");
    }
    char tag[KT_MAX_TAG_BYTES + 2] = {0};
    cr_expect_eq(kt_summary_scalar(summary, tag, 0, 1, NULL), KT_ERROR_ARGUMENT);
    cr_expect_eq(kt_summary_scalar(summary, NULL, 0, 1, NULL), KT_ERROR_ARGUMENT);
    memset(tag, 'x', KT_MAX_TAG_BYTES + 1);
    cr_expect_eq(kt_summary_scalar(summary, tag, 0, 1, &error), KT_ERROR_ARGUMENT);
    expect_text(error.text, "longer than 1024");
    cr_expect_eq(only_file().size, size);

    kt_buffer two = {KT_F32, 1, (int64_t[]){2}, (float[]){1, 2}};
    cr_expect_eq(kt_summary_histogram(summary, tag + 1, -1, &two, NULL), KT_OK);
    cr_expect_gt(only_file().size, size + KT_MAX_TAG_BYTES);
    kt_summary_close(summary);
}

Test(summary, refuses_a_bad_buffer) {
    kt_summary *summary = kt_summary_open(".", NULL);
    float x = 1;
    kt_buffer bad[] = {
        {KT_DEFAULT_DTYPE, 0, NULL, &x},
        {KT_F32, 0, NULL, NULL},
        {KT_F32, 1, NULL, &x},
        {KT_F32, -1, NULL, &x},
        {KT_F32, 1, (int64_t[]){-1}, &x},
        {KT_F32, 2, (int64_t[]){INT64_MAX, 2}, &x},
    };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        cr_expect_eq(kt_summary_histogram(summary, "w", 0, &bad[i], &error), KT_ERROR_ARGUMENT);
        expect_text(error.text, "the buffer is not valid");
    }
    cr_expect_eq(kt_summary_histogram(summary, "w", 0, NULL, NULL), KT_ERROR_ARGUMENT);
    kt_summary_close(summary);
}

Test(summary, takes_back_an_event_that_does_not_fit) {
    kt_summary *summary = kt_summary_open(".", NULL);
    size_t empty = only_file().size;
    cr_assert_eq(kt_summary_scalar(summary, "loss", 1, 0.5, NULL), KT_OK);
    contents before = only_file();

    limit_file_size(before.size + 10);
    kt_status status = kt_summary_scalar(summary, "loss", 2, 0.5, &error);
    limit_file_size(RLIM_INFINITY);
    cr_expect_eq(status, KT_ERROR_FILE);
    expect_text(error.text, "File too large");
    cr_expect_eq(only_file().size, before.size);

    cr_expect_eq(kt_summary_scalar(summary, "loss", 3, 0.5, NULL), KT_OK);
    cr_expect_eq(only_file().size - before.size, before.size - empty);
    cr_expect_arr_eq(only_file().data, before.data, before.size);
    kt_summary_close(summary);
}

Test(summary, leaves_no_file_if_it_cannot_begin_one) {
    limit_file_size(10);
    kt_summary *summary = kt_summary_open(".", &error);
    limit_file_size(RLIM_INFINITY);
    cr_expect_null(summary);
    cr_expect_eq(count_files(), 0);
}
