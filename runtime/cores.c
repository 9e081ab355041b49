/* How many cores the process may use. */
#if defined(__linux__) && !defined(_GNU_SOURCE)
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for sched_getaffinity */
#endif
#include "runtime/threads.h"

#if defined(KT_RT_NO_OS) && defined(_OPENMP)

#include <omp.h>

int32_t kt_rt_usable_cores(void) {
    return omp_get_num_procs();
}

#elif defined(KT_RT_NO_OS)

int32_t kt_rt_usable_cores(void) {
    return 1;
}

#elif defined(KT_RT_POSIX)

#include <unistd.h>

static int32_t online_cores(void) {
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    return cores > 0 ? (int32_t)cores : 1;
}

#ifndef __linux__

int32_t kt_rt_usable_cores(void) {
    return online_cores();
}

void kt_rt_unbind_worker(void) {
}

#else

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

static int32_t fewer_cores(int32_t a, int32_t b) {
    return a < b ? a : b;
}

static FILE *open_in_folder(const char *folder, const char *name) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* Leaves alone each number that the file lacks. */
static void read_two_numbers(const char *folder, const char *name, long long *first,
                             long long *second) {
    char line[64], *rest;
    FILE *file = open_in_folder(folder, name);
    if (!file) return;
    if (fgets(line, sizeof line, file)) {
        *first = strtoll(line, &rest, 10);
        if (second) *second = strtoll(rest, NULL, 10);
    }
    fclose(file);
}

/* A group may run for `quota` in each `period`. No limit is "max" in version 2, and -1 in 1. */
static int32_t quota_of_group(const char *folder, bool is_version_2) {
    long long quota = 0, period = 0;
    if (is_version_2) {
        read_two_numbers(folder, "cpu.max", &quota, &period);
    } else {
        read_two_numbers(folder, "cpu.cfs_quota_us", &quota, NULL);
        read_two_numbers(folder, "cpu.cfs_period_us", &period, NULL);
    }
    if (quota <= 0 || period <= 0 || quota / period >= INT32_MAX) return INT32_MAX;
    return (int32_t)((quota - 1) / period + 1);
}

static bool lists_cpu(char *names) {
    for (const char *name; (name = strsep(&names, ","));)
        if (strcmp(name, "cpu") == 0) return true;
    return false;
}

/* The kernel writes a space or a backslash in a mount's path as \ and three octal digits. */
static char *unescape_path(char *path) {
    char *to = path;
    for (const char *from = path; *from; to++) {
        bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = is_escape ? (char)((from[1] & 7) << 6 | (from[2] & 7) << 3 | (from[3] & 7)) : *from;
        from += is_escape ? 4 : 1;
    }
    *to = '\0';
    return path;
}

/* A mount shows the groups from `top` down. In a container, that is often the container's own.
 *
 *     37 36 0:33 TOP MOUNT_POINT rw,relatime shared:9 - cgroup cgroup rw,cpu,cpuacct */
static int32_t quota_in_mount(const char *root, char *line, const char *group, bool is_version_2) {
    char *tail = strstr(line, " - "), *fields[5], *kind[3];
    if (!tail) return INT32_MAX;
    *tail = '\0';
    tail += strlen(" - ");
    for (int i = 0; i < 5; i++)
        fields[i] = strsep(&line, " ");
    for (int i = 0; i < 3; i++)
        kind[i] = strsep(&tail, " \n");
    if (!fields[4] || strcmp(kind[0], is_version_2 ? "cgroup2" : "cgroup") != 0 ||
        !(is_version_2 || lists_cpu(kind[2])))
        return INT32_MAX;

    const char *top = unescape_path(fields[3]);
    size_t hidden = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(group, top, hidden) != 0 || (group[hidden] && group[hidden] != '/'))
        return INT32_MAX;
    char folder[PATH_MAX];
    const char *below = group + hidden;
    int length = snprintf(folder, sizeof folder, "%s%s%s", root, unescape_path(fields[4]), below);
    if (length >= (int)sizeof folder) return INT32_MAX;

    int32_t cores = quota_of_group(folder, is_version_2);
    for (char *start = folder + length - strlen(below), *slash; (slash = strrchr(start, '/'));) {
        *slash = '\0';
        cores = fewer_cores(cores, quota_of_group(folder, is_version_2));
    }
    return cores;
}

static int32_t quota_in_hierarchy(const char *root, const char *group, bool is_version_2) {
    int32_t cores = INT32_MAX;
    FILE *mounts = open_in_folder(root, "proc/self/mountinfo");
    if (!mounts) return cores;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, mounts) > 0;)
        cores = fewer_cores(cores, quota_in_mount(root, line, group, is_version_2));
    free(line);
    fclose(mounts);
    return cores;
}

/* A line is "NUMBER:CONTROLLERS:GROUP". Version 2 names no controllers. */
int32_t kt_rt_quota_cores(const char *root) {
    int32_t cores = INT32_MAX;
    FILE *groups = open_in_folder(root, "proc/self/cgroup");
    if (!groups) return cores;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, groups) > 0;) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group) continue;
        bool is_version_2 = !*controllers;
        if (is_version_2 || lists_cpu(controllers))
            cores = fewer_cores(cores, quota_in_hierarchy(root, group, is_version_2));
    }
    free(line);
    fclose(groups);
    return cores;
}

/* The kernel refuses a mask that is shorter than its own. */
enum { MOST_CORES = 8192 };
typedef cpu_set_t core_mask[MOST_CORES / CPU_SETSIZE];

/* These are NULL unless the host itself uses OpenMP. */
__attribute__((weak)) int omp_get_proc_bind(void);
__attribute__((weak)) int omp_get_num_places(void);
__attribute__((weak)) int omp_get_place_num_procs(int place);
__attribute__((weak)) void omp_get_place_proc_ids(int place, int *cores);

/* Under OMP_PROC_BIND, OpenMP binds each of the host's threads to one of its places. The process
 * still has them all. False if no thread is bound. */
static bool read_openmp_places(core_mask mask) {
    if (!omp_get_proc_bind || !omp_get_num_places || !omp_get_proc_bind()) return false;
    memset(mask, 0, sizeof(core_mask));
    for (int place = 0; place < omp_get_num_places(); place++) {
        int count = omp_get_place_num_procs(place), cores[CPU_SETSIZE];
        if (count > CPU_SETSIZE) return false;
        omp_get_place_proc_ids(place, cores);
        for (int i = 0; i < count; i++)
            CPU_SET_S(cores[i], sizeof(core_mask), mask);
    }
    return CPU_COUNT_S(sizeof(core_mask), mask) > 0;
}

int32_t kt_rt_usable_cores(void) {
    core_mask mask;
    bool has_mask = read_openmp_places(mask) || sched_getaffinity(0, sizeof mask, mask) == 0;
    return fewer_cores(has_mask ? CPU_COUNT_S(sizeof mask, mask) : online_cores(),
                       kt_rt_quota_cores(""));
}

void kt_rt_unbind_worker(void) {
    core_mask mask;
    if (read_openmp_places(mask)) sched_setaffinity(0, sizeof mask, mask);
}

#endif
#endif
