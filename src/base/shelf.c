#include "base/shelf.h"

#include "base/random.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The file starts with this. Each value follows its ka_shelved, and counts once `end` is past it.
 */
typedef struct header {
    int64_t end, limit;
} header;

void ka_label_add(ka_label *label, const void *bytes, size_t count)
{
    enum { LANES = KA_COUNT(label->lanes) };
    uint64_t words[LANES], lanes[LANES];
    const char *at = bytes;
    size_t left = count;
    memcpy(lanes, label->lanes, sizeof lanes);
    for (; left >= sizeof words; at += sizeof words, left -= sizeof words) {
        memcpy(words, at, sizeof words);
        for (int i = 0; i < LANES; i++)
            lanes[i] = ka_mix(lanes[i] + KA_GOLDEN) ^ words[i];
    }
    memset(words, 0, sizeof words);
    memcpy(words, at, left);
    uint64_t carried = count;
    for (int i = 0; i < 2 * LANES; i++)
        carried = lanes[i % LANES] = ka_key(ka_key(lanes[i % LANES], words[i % LANES]), carried);
    memcpy(label->lanes, lanes, sizeof lanes);
}

static bool transfer(int file, int64_t at, void *bytes, size_t count, bool writing)
{
    for (ssize_t moved; count; at += moved, bytes = (char *)bytes + moved, count -= (size_t)moved)
        if ((moved = writing ? pwrite(file, bytes, count, at) : pread(file, bytes, count, at)) <= 0)
            return false;
    return true;
}

/* Locks of this kind belong to a process, though all share one open file, and end with it. Byte 0
 * stands for the header, and a label's own byte for the work on its value. */
static void set_lock(int file, const ka_label *label, short type)
{
    struct flock lock = {type, SEEK_SET, .l_len = 1};
    lock.l_start = label ? (off_t)(label->lanes[0] >> 2) + 1 : 0;
    while (fcntl(file, F_SETLKW, &lock) != 0 && errno == EINTR)
        continue;
}

static header read_header(int file)
{
    header head = {0};
    set_lock(file, NULL, F_RDLCK);
    transfer(file, 0, &head, sizeof head, false);
    set_lock(file, NULL, F_UNLCK);
    return head;
}

int ka_shelf_make(int64_t limit_bytes)
{
    int file = memfd_create("kassay-shelf", MFD_CLOEXEC);
    header head = {sizeof head, limit_bytes};
    if (file < 0 || transfer(file, 0, &head, sizeof head, true))
        return file;
    close(file);
    return -1;
}

int64_t ka_shelf_bytes(int file)
{
    return lseek(file, 0, SEEK_END);
}

static void index_more(ka_shelf *shelf)
{
    int64_t end = read_header(shelf->file).end;
    shelf->indexed_bytes = ka_max(shelf->indexed_bytes, sizeof(header));
    for (ka_shelved item; shelf->indexed_bytes < end; shelf->indexed_bytes = item.at + item.bytes) {
        if (shelf->count == shelf->room) {
            ka_shelved *items = realloc(shelf->items, (size_t)(2 * shelf->room + 64) * sizeof item);
            if (!items)
                return;
            shelf->items = items;
            shelf->room = 2 * shelf->room + 64;
        }
        if (!transfer(shelf->file, shelf->indexed_bytes, &item, sizeof item, false))
            return;
        shelf->items[shelf->count++] = item;
    }
}

static bool find(const ka_shelf *shelf, int64_t from, const ka_label *label, ka_shelved *found)
{
    for (int64_t i = from; i < shelf->count; i++) {
        if (ka_label_equal(&shelf->items[i].label, label)) {
            *found = shelf->items[i];
            return true;
        }
    }
    return false;
}

bool ka_shelf_take(ka_shelf *shelf, const ka_label *label, ka_shelved *found)
{
    int64_t known = shelf->count;
    if (find(shelf, 0, label, found))
        return true;
    set_lock(shelf->file, label, F_WRLCK);
    index_more(shelf);
    if (!find(shelf, known, label, found))
        return false;
    set_lock(shelf->file, label, F_UNLCK);
    return true;
}

bool ka_shelf_read(const ka_shelf *shelf, ka_shelved *value, void *bytes, size_t count)
{
    if ((int64_t)count > value->bytes || !transfer(shelf->file, value->at, bytes, count, false))
        return false;
    value->at += (int64_t)count;
    value->bytes -= (int64_t)count;
    return true;
}

static void append(int file, const ka_label *label, const struct iovec *parts, int count)
{
    header head;
    if (!transfer(file, 0, &head, sizeof head, false))
        return;
    ka_shelved item = {*label, head.end + (int64_t)sizeof item};
    for (int i = 0; i < count; i++)
        item.bytes += (int64_t)parts[i].iov_len;
    bool written =
        item.at + item.bytes <= head.limit && transfer(file, head.end, &item, sizeof item, true);
    head.end = item.at;
    for (int i = 0; written && i < count; head.end += (int64_t)parts[i++].iov_len)
        written = transfer(file, head.end, parts[i].iov_base, parts[i].iov_len, true);
    if (written)
        transfer(file, 0, &head, sizeof head, true);
}

void ka_shelf_put(ka_shelf *shelf, const ka_label *label, const struct iovec *parts, int count)
{
    if (count) {
        set_lock(shelf->file, NULL, F_WRLCK);
        append(shelf->file, label, parts, count);
        set_lock(shelf->file, NULL, F_UNLCK);
    }
    set_lock(shelf->file, label, F_UNLCK);
}

void ka_shelf_close(ka_shelf *shelf)
{
    close(shelf->file);
    free(shelf->items);
    *shelf = (ka_shelf){-1};
}
