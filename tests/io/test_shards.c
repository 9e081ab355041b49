#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stores.h"

TestSuite(shards, .init = enter_empty_folder, .fini = remove_folder);

static const float data[] = {10, 20, 30, 40, 50, 60};

static void write_string(const char *path, const char *text) {
    write_whole(path, text, strlen(text));
}

static void write_two_shards(void) {
    write_safetensors("1.safetensors", "{" TENSOR("a", "F32", "1", "0,4") "}", data, 4);
    write_safetensors("2.safetensors", "{" TENSOR("b", "F32", "1", "0,4") "}", data + 1, 4);
}

static void note_path(void *list, const char *path) {
    snprintf((char *)list + strlen(list), 100, "%s;", path);
}

Test(shards, an_index_names_files_in_its_own_folder) {
    write_two_shards();
    cr_assert_eq(rename("2.safetensors", "blob"), 0);
    cr_assert_eq(symlink("blob", "2.safetensors"), 0);
    write_string("index.json",
                 "\xEF\xBB\xBF{\r\n \"metadata\": {\"total_size\": 8},\r\n"
                 " \"weight_map\": {\"b\": \"2.safetensors\", \"a\": \"1.safetensors\"}}\n");
    kt_store *store = pair(1, 2);
    char opened[400] = "";
    const kt_load_options *options = KT_LOAD(.on_file = note_path, .on_file_user = opened);
    cr_assert_eq(kt_store_load(store, "./index.json", options, NULL), KT_OK);
    cr_expect(first_float(store, "a") == 10 && first_float(store, "b") == 20);
    cr_expect_str_eq(opened, "./index.json;./2.safetensors;./1.safetensors;");
    kt_store_release(store);
}

Test(shards, a_fault_in_any_file_names_it_and_changes_nothing) {
#define INDEX(second) "{\"weight_map\": {\"a\": \"1.safetensors\", \"b\": \"" second "\"}}"
    static const char *const cases[][2] = {
        {INDEX("3.safetensors"), "'3.safetensors': No such file"},
        {INDEX("cut"), "'cut': tensor 'b': the file ends before"},
        {INDEX("again"), "'index.json': tensor 'a': the file has it twice"},
        {INDEX("1.safetensors"), "'index.json': tensor 'b': the file lacks it"},
        {INDEX("../2.safetensors"), "'index.json': it names a shard outside its own folder"},
        {INDEX("index.json"), "'index.json': it is not a safetensors file"},
        {INDEX("2.safetensors") "}", "'index.json': it is not valid JSON"},
        {"{\"vocab_size\": 3}", "'index.json': it has no weight_map"},
        {"", "'index.json': it is not valid JSON"},
    };
    write_two_shards();
    write_safetensors("cut", "{" TENSOR("b", "F32", "1", "0,4") "}", data, 3);
    cr_assert_eq(link("1.safetensors", "again"), 0);
    kt_store *store = pair(1, 2);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        kt_message error = {""};
        write_string("index.json", cases[i][0]);
        cr_expect_eq(kt_store_load(store, "index.json", NULL, &error), KT_ERROR_FILE);
        expect_text(error.text, cases[i][1]);
        cr_expect(first_float(store, "a") == 1 && first_float(store, "b") == 2);
    }
    kt_store_release(store);
}

Test(shards, there_may_be_512) {
    kt_store *store = kt_store_new();
    kt_message error;
    write_safetensors("empty", "{}", "", 0);
    for (int count = 512; count <= 513; count++) {
        FILE *index = fopen("index.json", "w");
        for (int i = 0; i < count; i++) {
            char name[16];
            snprintf(name, sizeof name, "%d", i);
            cr_assert(access(name, F_OK) == 0 || link("empty", name) == 0);
            fprintf(index, "%s\"t%d\": \"%d\"", i ? "," : "{\"weight_map\": {", i, i);
        }
        fputs("}}", index);
        fclose(index);
        cr_expect_eq(kt_store_load(store, "index.json", NULL, &error) == KT_OK, count == 512);
    }
    expect_text(error.text, "more than 512 shards");
    kt_store_release(store);
}

Test(shards, the_metadata_ties_a_name_to_a_tensor) {
    write_safetensors(
        "tied",
        "{\"__metadata__\": {\"format\": \"pt\", \"b\": \"a\"}," TENSOR("a", "F32", "1", "0,4") "}",
        data, 4);
    kt_store *both = pair(1, 2), *one = kt_store_new();
    add(one, "b", KT_F32, KT_SHAPE(1), NULL);
    cr_assert_eq(kt_store_load(both, "tied", NULL, NULL), KT_OK);
    cr_assert_eq(kt_store_load(one, "tied", NULL, NULL), KT_OK);
    cr_expect(first_float(both, "a") == 10 && first_float(both, "b") == 10);
    cr_expect_eq(first_float(one, "b"), 10);
    kt_store_release(both);
    kt_store_release(one);
}

Test(shards, the_config_ties_the_head_to_the_embedding) {
    static const struct {
        const char *config;
        bool ties;
    } cases[] = {
        {"{\"tie_word_embeddings\": true, \"vocab_size\": 3}", true},
        {"{\"vocab_size\": 3, \"rope\": {\"vocab_size\": 4}}", true},
        {"{\"text_config\": {\"vocab_size\": 3}}", true},
        {"{\"tie_word_embeddings\": false, \"vocab_size\": 3}", false},
        {"{\"vocab_size\": 2}", false},
        {"{\"vocab_size\": 3", false},
    };
    write_safetensors("model", "{" TENSOR("embed.weight", "F32", "3,2", "0,24") "}", data, 24);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        kt_store *store = kt_store_new();
        add(store, "embed.weight", KT_F32, KT_SHAPE(3, 2), NULL);
        add(store, "lm_head.weight", KT_F32, KT_SHAPE(3, 2), NULL);
        write_string("config.json", cases[i].config);
        cr_expect_eq(kt_store_load(store, "model", NULL, NULL) == KT_OK, cases[i].ties, "%zu", i);
        cr_expect_eq(floats_of(store, "lm_head.weight")[5], cases[i].ties ? 60 : 0);

        add(store, "adam/m/embed.weight", KT_F32, KT_SHAPE(3, 2), NULL);
        cr_expect_eq(kt_store_load(store, "model", KT_LOAD(.allow_missing = 1), NULL), KT_OK);
        cr_expect_eq(first_float(store, "adam/m/embed.weight"), 0);
        kt_store_release(store);
    }
}
