/* The default thread count. Each quota is read from a made-up /proc and /sys in a scratch folder.
 */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for sched_setaffinity and nftw */
#include "runtime/threads.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char root[] = "/tmp/keratin-cores-XXXXXX";

static void make_root(void) {
    cr_assert(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void remove_root(void) {
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(cores, .init = make_root, .fini = remove_root);

static void put(const char *name, const char *contents) {
    char path[256];
    snprintf(path, sizeof path, "%s%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    cr_assert(file);
    fputs(contents, file);
    fclose(file);
}

Test(cores, the_tightest_ancestor_counts) {
    put("/proc/self/cgroup", "0::/pods/a:b/app\n");
    put("/proc/self/mountinfo", "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                                "30 21 0:26 / /cg rw shared:4 master:1 - cgroup2 none rw\n");
    put("/cpu.max", "1000 100000\n"); /* above the mount point */
    put("/cg/pods/a:b/app/cpu.max", "max 100000\n");
    cr_expect_eq(kt_rt_quota_cores(root), INT32_MAX);
    put("/cg/pods/a:b/app/cpu.max", "800000 100000\n");
    cr_expect_eq(kt_rt_quota_cores(root), 8);
    put("/cg/pods/cpu.max", "125000 50000\n");
    cr_expect_eq(kt_rt_quota_cores(root), 3);
    put("/cg/cpu.max", "5000 100000\n");
    cr_expect_eq(kt_rt_quota_cores(root), 1);
}

Test(cores, a_namespace_shows_its_own_group_as_the_top) {
    put("/proc/self/cgroup", "0::/\n");
    put("/proc/self/mountinfo", "30 21 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw\n");
    put("/sys/fs/cgroup/cpu.max", "400000 100000\n");
    cr_expect_eq(kt_rt_quota_cores(root), 4);
}

Test(cores, version_1_may_mount_a_part_of_the_hierarchy) {
    put("/proc/self/cgroup", "5:cpuset:/other\n4:cpuacct,cpu:/box\\x2d1/job\n0::/\n");
    put("/proc/self/mountinfo",
        "31 21 0:27 / /set rw - cgroup cgroup rw,cpuset\n"
        "32 21 0:28 /box /near rw - cgroup cgroup rw,cpuacct,cpu\n"
        "33 21 0:28 /box\\134x2d1 /my\\040cpu rw - cgroup cgroup rw,cpuacct,cpu\n"
        "34 21 0:29 / /unified rw - cgroup2 cgroup2 rw\n");
    put("/set/cpu.cfs_quota_us", "100000\n");
    put("/set/cpu.cfs_period_us", "100000\n");
    put("/near/cpu.cfs_quota_us", "100000\n");
    put("/near/cpu.cfs_period_us", "100000\n");
    put("/my cpu/job/cpu.cfs_quota_us", "-1\n");
    put("/my cpu/job/cpu.cfs_period_us", "100000\n");
    cr_expect_eq(kt_rt_quota_cores(root), INT32_MAX);
    put("/my cpu/cpu.cfs_quota_us", "600000\n");
    put("/my cpu/cpu.cfs_period_us", "100000\n");
    cr_expect_eq(kt_rt_quota_cores(root), 6);
}

Test(cores, what_cannot_be_read_is_no_limit) {
    cr_expect_eq(kt_rt_quota_cores(root), INT32_MAX);
    put("/proc/self/cgroup", "\nnonsense\n1:cpu\n1:cpu:/\n0::/");
    cr_expect_eq(kt_rt_quota_cores(root), INT32_MAX);
    put("/proc/self/mountinfo", "\n - \n1 - cgroup2\n1 2 3 / /cg - cgroup\n1 2 3 / /cg - cgroup2");
    const char *const limits[] = {"", "100000", "100000 0", "99999999999999999999999 1"};
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        put("/cg/cpu.max", limits[i]);
        cr_expect_eq(kt_rt_quota_cores(root), INT32_MAX, "%s", limits[i]);
    }
}

Test(cores, the_affinity_mask_counts) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    cr_expect_eq(kt_rt_usable_cores(), 1);
}
