/* Runs a target on every file of a folder, where there is no libFuzzer. */
#include <dirent.h>
#include <stdio.h>

#include "target.h"

int main(int argc, char **argv) {
    static uint8_t data[1 << 20];
    size_t count = 0;
    DIR *listing = argc == 2 ? opendir(argv[1]) : NULL;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (entry->d_name[0] == '.') continue;
        char path[4096];
        snprintf(path, sizeof path, "%s/%s", argv[1], entry->d_name);
        FILE *file = fopen(path, "rb");
        REQUIRE(file, path);
        LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof data, file));
        fclose(file);
        count++;
    }
    REQUIRE(count, "give a folder that has files");
    return closedir(listing);
}
