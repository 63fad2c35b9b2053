/* The memory and processors that a process may use, read from made-up /proc and /sys/fs/cgroup
 * trees. */
#include "../io/fixture.h"
#include "core/cgroup.h"
#include "core/host_memory.h"
#include "core/threads.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define V1 "sys/fs/cgroup/memory/"
#define V2 "sys/fs/cgroup/"

enum { TOTAL = 800 * 1024, AVAILABLE = 600 * 1024 };

static void write_file(const char *name, const char *text) {
    char folder[PATH_MAX];
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - name), name);
        mkdir(folder, 0700);
    }
    begin();
    put_text("%s", text);
    save(name, composed_size());
}

static void machine(const char *groups) {
    write_file("proc/meminfo", "MemTotal:   800 kB\nMemFree:    100 kB\nMemAvailable:   600 kB\n");
    write_file("proc/self/cgroup", groups);
}

static void expect_bytes(size_t total, size_t available) {
    sheaf_host_memory memory = sheaf_host_memory_read(".");
    assert_int_equal(memory.total, total);
    assert_int_equal(memory.available, available);
}

static void what_cannot_be_read_sets_no_limit(void **state) {
    (void)state;
    expect_bytes(SIZE_MAX, SIZE_MAX);
    machine("not a group\n0::/missing\n");
    expect_bytes(TOTAL, AVAILABLE);
}

static void groups_with_no_limit_leave_the_machines_figures(void **state) {
    (void)state;
    machine("4:memory:/job\n0::/job\n");
    write_file(V1 "job/memory.limit_in_bytes", "9223372036854771712\n");
    write_file(V2 "job/memory.max", "max\n");
    expect_bytes(TOTAL, AVAILABLE);
    write_file(V2 "job/memory.max", "9000000\n");
    expect_bytes(TOTAL, AVAILABLE);
}

static void a_containers_limit_applies(void **state) {
    (void)state;
    machine("0::/\n");
    write_file(V2 "memory.max", "5000\n");
    write_file(V2 "memory.current", "1000\n");
    expect_bytes(5000, 4000);
    write_file(V2 "memory.current", "5001\n");
    expect_bytes(5000, 0);
}

static void a_container_may_know_its_group_by_the_hosts_name(void **state) {
    (void)state;
    machine("5:cpu,cpuacct:/other\n4:hugetlb,memory:/docker/0123abcd\n0::/\n");
    write_file(V1 "memory.limit_in_bytes", "5000\n");
    write_file(V1 "memory.usage_in_bytes", "1000\n");
    write_file(V1 "other/memory.limit_in_bytes", "10\n");
    expect_bytes(5000, 4000);
}

static void nested_groups_give_the_least_limit_and_the_least_room(void **state) {
    (void)state;
    machine("0::/pod/job/step\n");
    write_file(V2 "pod/memory.max", "9000\n");
    write_file(V2 "pod/memory.current", "8000\n");
    write_file(V2 "pod/job/memory.max", "5000\n");
    write_file(V2 "pod/job/memory.current", "2000\n");
    write_file(V2 "pod/job/step/memory.max", "max\n");
    expect_bytes(5000, 1000);

    machine("4:memory:/pod/job\n");
    write_file(V1 "pod/memory.limit_in_bytes", "3000\n");
    write_file(V1 "pod/memory.usage_in_bytes", "1000\n");
    write_file(V1 "pod/job/memory.limit_in_bytes", "7000\n");
    write_file(V1 "pod/job/memory.usage_in_bytes", "500\n");
    expect_bytes(3000, 2000);
}

static void page_cache_is_available_but_shared_memory_is_not(void **state) {
    (void)state;
    machine("0::/\n");
    write_file(V2 "memory.max", "5000\n");
    write_file(V2 "memory.current", "5000\n");
    write_file(V2 "memory.stat",
               "anon 1000\nfile 4000\nshmem 1700\ninactive_file 2000\nactive_file 300\n");
    expect_bytes(5000, 2300);

    machine("4:memory:/\n");
    write_file(V1 "memory.limit_in_bytes", "5000\n");
    write_file(V1 "memory.usage_in_bytes", "5000\n");
    write_file(V1 "memory.stat", "inactive_file 1\nactive_file 2\ntotal_shmem 1700\n"
                                 "total_inactive_file 1000\ntotal_active_file 200\n");
    expect_bytes(5000, 1200);
    write_file(V1 "memory.usage_in_bytes", "1100\n"); /* The files are not read at one moment. */
    expect_bytes(5000, 5000);
}

static void the_least_cpu_quota_applies_and_is_rounded_up(void **state) {
    (void)state;
    assert_int_equal(sheaf_cgroup_processors("."), INT_MAX);
    machine("0::/pod/job\n");
    write_file(V2 "pod/job/cpu.max", "max 100000\n");
    assert_int_equal(sheaf_cgroup_processors("."), INT_MAX);
    write_file(V2 "pod/job/cpu.max", "400000 100000\n");
    assert_int_equal(sheaf_cgroup_processors("."), 4);
    write_file(V2 "pod/cpu.max", "125000 50000\n");
    assert_int_equal(sheaf_cgroup_processors("."), 3);

    machine("6:cpuset:/other\n5:cpu,cpuacct:/docker/0123abcd\n");
    write_file(V2 "cpu/cpu.cfs_period_us", "1000000\n");
    write_file(V2 "cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(sheaf_cgroup_processors("."), INT_MAX);
    write_file(V2 "cpu/cpu.cfs_quota_us", "50000\n");
    assert_int_equal(sheaf_cgroup_processors("."), 1);
}

static void omp_num_threads_lowers_the_default(void **state) {
    (void)state;
    unsetenv("OMP_NUM_THREADS");
    const int all = sheaf_processor_count();
    const struct {
        const char *text;
        int threads;
    } cases[] = {{"1", 1}, {" 1,4", 1}, {"99999999999", all}, {"", all}, {"0", all}, {"-1", all}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        setenv("OMP_NUM_THREADS", cases[i].text, 1);
        assert_int_equal(sheaf_processor_count(), cases[i].threads);
    }
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(what_cannot_be_read_sets_no_limit),
        IN_SCRATCH(groups_with_no_limit_leave_the_machines_figures),
        IN_SCRATCH(a_containers_limit_applies),
        IN_SCRATCH(a_container_may_know_its_group_by_the_hosts_name),
        IN_SCRATCH(nested_groups_give_the_least_limit_and_the_least_room),
        IN_SCRATCH(page_cache_is_available_but_shared_memory_is_not),
        IN_SCRATCH(the_least_cpu_quota_applies_and_is_rounded_up),
        cmocka_unit_test(omp_num_threads_lowers_the_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
