/** What `kassay devices` prints. */
#ifndef KA_REPORT_DEVICES_REPORT_H
#define KA_REPORT_DEVICES_REPORT_H

#include "report/json.h"
#include "target/device/inventory.h"

void ka_devices_text(ka_text *text, const ka_inventory *inventories, int count, bool colour);
json_t *ka_devices_json(const ka_inventory *inventories, int count);

#endif
