#include "base/cgroup.h"
#include "base/file.h"
#include "unit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Reads a made-up system: pairs of a path and its text, in which @ stands for the folder. */
static ka_cgroup_limits limits_of(const char *const *files)
{
    char folder[] = "/tmp/kassay-cgroup-XXXXXX", path[PATH_MAX];
    assert_non_null(mkdtemp(folder));
    for (; *files; files += 2) {
        ka_text text = {0};
        for (const char *at = files[1]; *at; at++)
            ka_text_add_bytes(&text, *at == '@' ? folder : at, *at == '@' ? strlen(folder) : 1);
        ka_format(path, sizeof path, "%s/%.*s", folder, (int)(ka_path_name(*files) - *files),
                  *files);
        assert_int_equal(ka_folder_make(path, NULL), KA_OK);
        assert_int_equal(ka_path_join(path, folder, *files, NULL), KA_OK);
        assert_int_equal(ka_text_save(&text, path, NULL), KA_OK);
    }
    ka_cgroup_limits limits = ka_cgroup_read(folder);
    ka_folder_remove(folder);
    return limits;
}

TEST(the_tightest_limit_above_a_process_counts)
{
    ka_cgroup_limits limits = limits_of((const char *const[]){
        "cgroup", "0::/pod/job\n", "mountinfo",
        ("1 0 8:1 / / rw - ext4 /dev/sda rw\n"
         "2 1 0:2 / @/with\\040space rw shared:9 master:1 - cgroup2 cgroup2 rw\n"),
        "with space/pod/cpu.max", "150000 100000\n", "with space/pod/memory.max", "max\n",
        "with space/pod/job/cpu.max", "max 100000\n", "with space/pod/job/memory.max", "4096\n",
        "with space/other/memory.max", "1\n", NULL});
    assert_true(limits.cores == 1.5 && limits.memory_bytes == 4096);
}

TEST(version_1_mounts_each_controller_from_the_containers_own_folder)
{
    ka_cgroup_limits limits = limits_of((const char *const[]){
        "cgroup", "5:cpuset:/elsewhere\n4:cpu,cpuacct:/docker/a\n3:memory:/docker/a/b\n0::/\n",
        "mountinfo",
        ("2 1 0:2 /docker/a @/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
         "3 1 0:3 /docker/a @/memory ro - cgroup cgroup rw,memory\n"
         "4 1 0:3 /docker/another @/wrong ro - cgroup cgroup rw,memory\n"),
        "cpu/cpu.cfs_quota_us", "300000\n", "cpu/cpu.cfs_period_us", "100000\n",
        "memory/memory.limit_in_bytes", "9223372036854771712\n", "memory/b/memory.limit_in_bytes",
        "8192\n", "wrong/memory.limit_in_bytes", "1\n", NULL});
    assert_true(limits.cores == 3 && limits.memory_bytes == 8192);
}

TEST(no_limit_and_nonsense_leave_the_machines)
{
    const char *const *systems[] = {
        (const char *const[]){NULL},
        (const char *const[]){"cgroup", "1:cpu:/\n", "mountinfo",
                              "2 1 0:2 / @/cpu rw - cgroup cgroup rw,cpu\n", "cpu/cpu.cfs_quota_us",
                              "-1\n", "cpu/cpu.cfs_period_us", "100000\n", NULL},
        (const char *const[]){"cgroup", ":\n::\n\n0::/", "mountinfo",
                              "-\n- - - - - -\n2 1 0:2 / @ rw - cgroup2 cgroup2 rw\n\\04",
                              "cpu.max", "5", "memory.max", "0", NULL},
    };
    for (int i = 0; i < KA_COUNT(systems); i++) {
        ka_cgroup_limits limits = limits_of(systems[i]);
        assert_true(isinf(limits.cores) && isinf(limits.memory_bytes));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_limit_above_a_process_counts),
        cmocka_unit_test(version_1_mounts_each_controller_from_the_containers_own_folder),
        cmocka_unit_test(no_limit_and_nonsense_leave_the_machines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
