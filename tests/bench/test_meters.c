/* Meters that few machines offer, read from a folder that stands in for the system's. */
#include "base/file.h"
#include "bench/meters.h"
#include "unit.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const files[] = {"name", "energy_uj"};

static void set_zone(const char *folder, int zone, const char *const contents[2])
{
    char path[256];
    for (int i = 0; i < KA_COUNT(files); i++) {
        ka_format(path, sizeof path, "%s/intel-rapl:%d", folder, zone);
        mkdir(path, 0700);
        ka_append(path, sizeof path, "/%s", files[i]);
        if (contents[i])
            assert_int_equal(ka_file_write(path, contents[i], strlen(contents[i]), NULL), KA_OK);
        else
            unlink(path);
    }
    ka_format(path, sizeof path, "%s/intel-rapl:%d", folder, zone);
    if (!contents[0])
        rmdir(path);
}

TEST(energy_is_the_sum_of_the_packages_or_unknown)
{
    char folder[] = "/tmp/kassay-powercap-XXXXXX";
    assert_non_null(mkdtemp(folder));
    assert_true(isnan(ka_energy_j(folder)));
    set_zone(folder, 0, (const char *[]){"package-0\n", "1500000\n"});
    set_zone(folder, 1, (const char *[]){"psys\n", "9000000\n"});
    set_zone(folder, 2, (const char *[]){"package-1\n", "500000\n"});
    assert_true(fabs(ka_energy_j(folder) - 2) < 1e-9);
    set_zone(folder, 2, (const char *[]){"package-1\n", NULL});
    assert_true(isnan(ka_energy_j(folder)));
    for (int zone = 0; zone < 3; zone++)
        set_zone(folder, zone, (const char *[]){NULL, NULL});
    assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(energy_is_the_sum_of_the_packages_or_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
