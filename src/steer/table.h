/** Counts or indices under keys that are already hashes, or small. */
#ifndef KA_STEER_TABLE_H
#define KA_STEER_TABLE_H

#include "base/common.h"

typedef struct ka_table_row {
    uint64_t key;
    int32_t value; /**< 0 where the row is free */
} ka_table_row;

/** Start from {0}. Failure is sticky, as in ka_text. */
typedef struct ka_table {
    ka_table_row *rows;
    int count, capacity;
    bool failed;
} ka_table;

/** 0 for a key that was never set. */
int32_t ka_table_get(const ka_table *table, uint64_t key);
/** `value` is not 0. */
void ka_table_set(ka_table *table, uint64_t key, int32_t value);
void ka_table_free(ka_table *table);

/** Adds to the key's value, and returns what that was. */
static inline int32_t ka_table_add(ka_table *table, uint64_t key, int32_t more)
{
    int32_t before = ka_table_get(table, key);
    ka_table_set(table, key, before + more);
    return before;
}

#endif
