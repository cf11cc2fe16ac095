#include "target/device/inventory.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

static int find(const ka_inventory *inventory, const char *wish)
{
    int64_t number;
    if (ka_parse_int(wish, &number) && number < KA_MAX_DEVICES)
        return number >= 0 && number < inventory->count ? (int)number : -1;
    bool is_type = strcasecmp(wish, "gpu") == 0 || strcasecmp(wish, "cpu") == 0 ||
                   strcasecmp(wish, "accelerator") == 0;
    for (int i = 0; i < inventory->count; i++) {
        const ka_device_info *device = &inventory->devices[i];
        if (is_type ? strcasecmp(device->type, wish) == 0
                    : strcasestr(device->name, wish) || strcasestr(device->platform, wish))
            return i;
    }
    return -1;
}

int ka_inventory_default(const ka_inventory *inventory)
{
    return (int)ka_max(find(inventory, "gpu"), 0);
}

ka_code ka_inventory_pick(const ka_inventory *inventory, const char *wish, int *index,
                          ka_error *error)
{
    if (!inventory->count)
        return ka_fail(error, KA_UNSUPPORTED, "there is no %s device: %s", inventory->title,
                       inventory->absence);
    const char *rest = wish ? wish : "";
    size_t length = strlen(inventory->runtime);
    if (strncasecmp(rest, inventory->runtime, length) == 0 &&
        (!rest[length] || rest[length] == ':'))
        rest += length + (rest[length] == ':');
    *index = *rest ? find(inventory, rest) : ka_inventory_default(inventory);
    if (*index >= 0)
        return KA_OK;

    char listed[2048] = "";
    for (int i = 0; i < inventory->count; i++)
        ka_append(listed, sizeof listed, "\n  %s:%d  %s  %s", inventory->runtime, i,
                  inventory->devices[i].type, inventory->devices[i].name);
    return ka_fail(error, KA_INVALID, "--device '%.200s' is none of the %s devices:%s", wish,
                   inventory->title, listed);
}
