#include "base/depot.h"
#include "unit.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static ka_label label_of(int number)
{
    ka_label label = {0};
    ka_label_add(&label, &number, sizeof number);
    return label;
}

static int compare_labels(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(ka_label));
}

/* Inputs that differ only in their signs are common, and a weaker hash lets two of those cancel. */
static void any_two_flipped_bits_give_a_label_of_their_own(void **state)
{
    (void)state;
    enum { BITS = 8 * 75 };
    static ka_label labels[BITS * (BITS + 1) / 2];
    size_t count = 0;
    for (int i = 0; i < BITS; i++) {
        for (int j = i; j < BITS; j++) {
            unsigned char bytes[BITS / 8] = {0};
            bytes[i / 8] |= 1 << i % 8;
            bytes[j / 8] |= 1 << j % 8;
            ka_label_add(&labels[count++], bytes, sizeof bytes);
        }
    }
    qsort(labels, count, sizeof *labels, compare_labels);
    for (size_t i = 1; i < count; i++)
        assert_false(ka_label_equal(&labels[i - 1], &labels[i]));
}

enum { VALUES = 300, PROCESSES = 4 };

static bool read_or_work_out(int file, _Atomic int *workings)
{
    ka_shelf shelf = {file};
    for (int i = 0; i < VALUES; i++) {
        ka_label label = label_of(i);
        ka_shelved value;
        int square = i * i, kept[2];
        if (!ka_shelf_take(&shelf, &label, &value)) {
            workings[i]++;
            ka_shelf_put(&shelf, &label, (struct iovec[]){{&i, sizeof i}, {&square, sizeof i}}, 2);
        } else if (!ka_shelf_read(&shelf, &value, kept, sizeof kept) || kept[0] != i ||
                   kept[1] != square || ka_shelf_read(&shelf, &value, kept, 1)) {
            return false;
        }
    }
    return true;
}

static void processes_work_out_each_value_once_between_them(void **state)
{
    (void)state;
    _Atomic int *workings = mmap(NULL, VALUES * sizeof *workings, PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int file = ka_shelf_make(1 << 20), status;
    for (int i = 0; i < PROCESSES; i++)
        if (fork() == 0)
            _exit(!read_or_work_out(file, workings));
    while (wait(&status) > 0)
        assert_int_equal(status, 0);
    for (int i = 0; i < VALUES; i++)
        assert_int_equal(workings[i], 1);
    close(file);
}

static void a_killed_process_gives_up_its_turn(void **state)
{
    (void)state;
    ka_shelf shelf = {ka_shelf_make(1 << 20)};
    ka_label label = label_of(1);
    ka_shelved value;
    if (fork() == 0) {
        ka_shelf_take(&shelf, &label, &value);
        raise(SIGKILL);
    }
    wait(NULL);
    assert_false(ka_shelf_take(&shelf, &label, &value));
    ka_shelf_put(&shelf, &label, &(struct iovec){"x", 1}, 1);
    assert_true(ka_shelf_take(&shelf, &label, &value));
    ka_shelf_close(&shelf);
}

/* Returns whether the problem's shelf had the value already. */
static bool keep(int problem, size_t bytes)
{
    static char zeros[4096];
    ka_label name = label_of(problem), label = {0};
    ka_shelf shelf;
    assert_true(ka_depot_shelf(&name, &shelf));
    bool known = ka_shelf_take(&shelf, &label, &(ka_shelved){0});
    if (!known)
        ka_shelf_put(&shelf, &label, &(struct iovec){zeros, bytes}, 1);
    ka_shelf_close(&shelf);
    return known;
}

static void a_depot_keeps_the_latest_shelves_that_fit(void **state)
{
    (void)state;
    /* The socket goes where a launch would put it. */
    int place = KA_FIRST_SHARED_FILE, displaced = dup(place);
    assert_int_equal(dup2(STDERR_FILENO, place), place);
    ka_depot depot = {0};
    ka_launch_policy policy = {0};
    ka_strings env = {0};
    assert_int_equal(ka_depot_open(&depot, 4000, NULL), KA_OK);
    ka_depot_admit(&depot, &policy, &env);
    assert_int_equal(dup2(policy.shared[0], place), place);
    putenv(env.items[env.count - 1]);
    ka_depot_join();

    assert_false(keep(0, 3000) || keep(0, 3000));
    assert_false(keep(1, 1500) || keep(2, 1500));
    assert_true(keep(1, 1500));
    assert_false(keep(3, 1500));
    assert_true(keep(3, 1500) && keep(1, 1500));
    assert_false(keep(2, 1500));
    for (int i = 0; i < 2 * KA_MOST_SHELVES; i++)
        assert_false(keep(4 + i, 0));
    ka_depot_close(&depot);
    ka_strings_free(&env);
    dup2(displaced, place);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_two_flipped_bits_give_a_label_of_their_own),
        cmocka_unit_test(processes_work_out_each_value_once_between_them),
        cmocka_unit_test(a_killed_process_gives_up_its_turn),
        cmocka_unit_test(a_depot_keeps_the_latest_shelves_that_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
