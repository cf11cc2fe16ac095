/** Values that several processes work out once between them. They lie in a nameless file, which
 * only grows, so a process that is killed at any moment leaves it whole. */
#ifndef KA_BASE_SHELF_H
#define KA_BASE_SHELF_H

#include "base/common.h"

#include <sys/uio.h>

/** A quick hash, for bytes that no adversary chooses. Start from {0}. */
typedef struct ka_label {
    uint64_t lanes[4];
} ka_label;

void ka_label_add(ka_label *label, const void *bytes, size_t count);
static inline bool ka_label_equal(const ka_label *a, const ka_label *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/** A value's place in the file. */
typedef struct ka_shelved {
    ka_label label;
    int64_t at, bytes;
} ka_shelved;

/** One process's view, for one thread. Start from {file}. */
typedef struct ka_shelf {
    int file;
    ka_shelved *items;
    int64_t count, room, indexed_bytes;
} ka_shelf;

/** A new file that takes values up to that size in all; or -1. */
int ka_shelf_make(int64_t limit_bytes);
/** What the file holds so far. */
int64_t ka_shelf_bytes(int file);

/** Finds the value, and waits for a process that is working it out. If there is none, the caller is
 * now that process, and must end its turn with ka_shelf_put(). */
bool ka_shelf_take(ka_shelf *shelf, const ka_label *label, ka_shelved *found);
/** Reads the next bytes of a value, and moves past them. False if it has too few. */
bool ka_shelf_read(const ka_shelf *shelf, ka_shelved *value, void *bytes, size_t count);
/** Keeps the parts as one value, if there are any and there is room. */
void ka_shelf_put(ka_shelf *shelf, const ka_label *label, const struct iovec *parts, int count);
void ka_shelf_close(ka_shelf *shelf);

#endif
