#include "report/devices_report.h"

#include "report/style.h"

#include <inttypes.h>

static void add_device(ka_text *text, const ka_inventory *inventory, int index, bool colour)
{
    const ka_device_info *device = &inventory->devices[index];
    char line[512];
    ka_format(line, sizeof line, "%s:%d", inventory->runtime, index);
    ka_text_add_toned(text, colour, KA_BOLD, line);
    ka_format(line, sizeof line,
              "%*s%s  %s%s\n%10s%s; %.1f GiB; %" PRId64 " compute units; groups of up to %" PRId64
              " with %" PRId64 " KiB\n",
              10 - (int)strlen(line), "", device->type, device->name,
              inventory->count > 1 && index == ka_inventory_default(inventory) ? "  (default)" : "",
              "", device->platform, (double)device->memory_bytes / 0x1p30, device->compute_units,
              device->group_threads, device->group_memory_bytes >> 10);
    ka_text_add_printable(text, line);
}

void ka_devices_text(ka_text *text, const ka_inventory *inventories, int count, bool colour)
{
    for (const ka_inventory *inventory = inventories; inventory < inventories + count;
         inventory++) {
        for (int i = 0; i < inventory->count; i++)
            add_device(text, inventory, i, colour);
        if (inventory->count)
            continue;
        ka_text_printf(text, "no %s device: ", inventory->title);
        ka_text_add_toned(text, colour, KA_DIM, inventory->absence);
        ka_text_add(text, "\n");
    }
}

static json_t *device_json(const ka_inventory *inventory, int index)
{
    const ka_device_info *device = &inventory->devices[index];
    return json_pack(
        "{s:o, s:s, s:s, s:o, s:o, s:b, s:I, s:I, s:I, s:I}", "device",
        json_sprintf("%s:%d", inventory->runtime, index), "runtime", inventory->runtime, "type",
        device->type, "name", ka_json_string(device->name), "platform",
        ka_json_string(device->platform), "default", index == ka_inventory_default(inventory),
        "memory_bytes", (json_int_t)device->memory_bytes, "compute_units",
        (json_int_t)device->compute_units, "group_threads", (json_int_t)device->group_threads,
        "group_memory_bytes", (json_int_t)device->group_memory_bytes);
}

json_t *ka_devices_json(const ka_inventory *inventories, int count)
{
    json_t *json = ka_json_result("pass"), *devices = json_array(), *absent = json_object();
    for (const ka_inventory *inventory = inventories; inventory < inventories + count;
         inventory++) {
        for (int i = 0; i < inventory->count; i++)
            json_array_append_new(devices, device_json(inventory, i));
        if (!inventory->count)
            json_object_set_new(absent, inventory->runtime, ka_json_string(inventory->absence));
    }
    json_object_set_new(json, "devices", devices);
    json_object_set_new(json, "absent", absent);
    return json;
}
