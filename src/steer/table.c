#include "steer/table.h"

#include "base/random.h"

#include <stdlib.h>
#include <string.h>

static ka_table_row *row_for(const ka_table *table, uint64_t key)
{
    uint64_t last = (uint64_t)table->capacity - 1, at = ka_mix(key) & last;
    while (table->rows[at].value && table->rows[at].key != key)
        at = (at + 1) & last;
    return &table->rows[at];
}

int32_t ka_table_get(const ka_table *table, uint64_t key)
{
    return table->capacity ? row_for(table, key)->value : 0;
}

static bool grow(ka_table *table)
{
    ka_table larger = {.count = table->count,
                       .capacity = table->capacity ? 2 * table->capacity : 32};
    if (!(larger.rows = calloc((size_t)larger.capacity, sizeof *larger.rows)))
        return false;
    for (int i = 0; i < table->capacity; i++)
        if (table->rows[i].value)
            *row_for(&larger, table->rows[i].key) = table->rows[i];
    free(table->rows);
    *table = larger;
    return true;
}

void ka_table_set(ka_table *table, uint64_t key, int32_t value)
{
    if (table->failed || (3 * table->count >= 2 * table->capacity && !grow(table))) {
        table->failed = true;
        return;
    }
    ka_table_row *row = row_for(table, key);
    table->count += !row->value;
    *row = (ka_table_row){key, value};
}

void ka_table_free(ka_table *table)
{
    free(table->rows);
    *table = (ka_table){0};
}
