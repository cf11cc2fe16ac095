/* Sums up an output's bad cells, and puts what the tests find into one clause. */
#include "tensor/symptom.h"

#include "base/coprime.h"
#include "tensor/symptom_parts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static inline void extent_add(ka_bad_lines *extent, int64_t at, bool first)
{
    if (first)
        *extent = (ka_bad_lines){.low = at, .high = at};
    if (extent->step != 1)
        extent->step = ka_common_divisor(at - extent->low, extent->step);
    extent->low = ka_min(extent->low, at);
    extent->high = ka_max(extent->high, at);
    extent->lanes |= 1ULL << (at & 63);
}

static void add_value(ka_bad_cells *bad, ka_one_cell cell)
{
    if (bad->count < KA_KEPT_CELLS)
        bad->kept[bad->count] = cell;
    bad->count++;
    uint64_t bits;
    memcpy(&bits, &cell.got, sizeof bits);
    if (isfinite(cell.got))
        bad->significands |= bits;
    else if (isnan(cell.got))
        bad->nans++;
    else
        bad->infinities++;
    bad->one_value &= cell.got == bad->kept[0].got;
    bad->least = cell.expected < bad->least ? cell.expected : bad->least;
    bad->most = cell.expected > bad->most ? cell.expected : bad->most;
    if (fabs(cell.expected) < bad->least_size)
        bad->least_size = fabs(cell.expected);
}

/* False if it met an unwritten cell while counting wrong ones. */
static bool find_bad_cells(const ka_cell_source *source, ka_cell kind, ka_bad_cells *bad)
{
    *bad = (ka_bad_cells){.source = source,
                          .kind = kind,
                          .total = source->rows * source->columns,
                          .one_value = true,
                          .least = INFINITY,
                          .most = -INFINITY,
                          .least_size = INFINITY};
    ka_cell_run run;
    int64_t row = -1, row_end = 0;
    for (int64_t start = source->begin; start < source->end; start += KA_RUN_CELLS) {
        int count = ka_cells_read(bad, start, source->end, &run);
        if (kind == KA_CELL_WRONG && memchr(run.cells, KA_CELL_UNWRITTEN, count))
            return false;
        for (int i = memchr(run.cells, kind, count) ? 0 : count; i < count; i++) {
            if (run.cells[i] != kind)
                continue;
            bad->last = start + i;
            if (!bad->count)
                bad->first = bad->last;
            if (bad->last >= row_end) {
                row = bad->last / source->columns;
                row_end = (row + 1) * source->columns;
                extent_add(&bad->rows, row, !bad->count);
            }
            extent_add(&bad->columns, bad->last - row * source->columns, !bad->count);
            add_value(bad, (ka_one_cell){run.got[i], run.expected[i], run.bound[i], true});
        }
    }
    return true;
}

KA_PRINTF(3) static void say(ka_symptom *symptom, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    symptom->name = name;
    ka_vformat(symptom->clause, sizeof symptom->clause, format, args);
    va_end(args);
}

static const char *verb(const ka_place *place)
{
    return place->plural ? "are" : "is";
}

static void describe_unwritten(const ka_bad_cells *bad, ka_symptom *symptom)
{
    ka_place place;
    ka_place_find(bad, &place);
    char count[32], total[32];
    if (bad->count == bad->total)
        say(symptom, "unwritten", "no output is written");
    else if (place.filled && place.spared)
        say(symptom, "unwritten", "only %s is written", place.spared);
    else if (place.filled)
        say(symptom, "unwritten", "%s %s never written", place.subject, verb(&place));
    else
        say(symptom, "unwritten", "%s of %s outputs %s never written%s%s",
            ka_count_text(count, bad->count), ka_count_text(total, bad->total),
            bad->count == 1 ? "is" : "are", place.name ? ", all of them in " : "", place.subject);
}

/* `value` says what the wrong cells hold, if anything is known. */
static void describe_place(const ka_place *place, const ka_symptom *value, ka_symptom *symptom)
{
    if (!place->filled)
        say(symptom, place->name, "the wrong outputs all lie in %s%s%s", place->subject,
            value->name ? ", and are " : "", value->clause);
    else if (place->spared)
        say(symptom, place->name, "only %s is right%s%s", place->spared,
            value->name ? ", and the rest is " : "", value->clause);
    else if (value->name)
        say(symptom, place->name, "%s %s %s", place->subject, verb(place), value->clause);
    else
        say(symptom, place->name, "only %s %s wrong", place->subject, verb(place));
}

static void describe_scattered(const ka_bad_cells *bad, const ka_symptom *value,
                               ka_symptom *symptom)
{
    char count[32], part[32];
    ka_count_text(count, bad->count);
    int64_t odd = bad->nans ? bad->nans : bad->infinities;
    if (value->name && bad->count >= 3)
        say(symptom, value->name, "the %s wrong outputs are all %s", count, value->clause);
    else if (odd == 1 && bad->count == 1)
        say(symptom, value->name, "the one wrong output is %s", value->clause);
    else if (odd)
        say(symptom, "non-finite", "%s of the %s wrong outputs %s %s", ka_count_text(part, odd),
            count, odd == 1 ? "is" : "are", bad->nans ? "NaN" : "infinite");
}

static void describe_values(const ka_bad_cells *bad, ka_symptom *symptom)
{
    ka_symptom value = {0};
    if (ka_values_alike(bad, false, &value) && strcmp(value.name, "constant") != 0)
        say(symptom, value.name, "the wrong outputs are %s", value.clause);
    else if (bad->nans || bad->infinities)
        say(symptom, "non-finite", "some outputs are %s", bad->nans ? "NaN" : "infinite");
}

static void describe_wrong(const ka_bad_cells *bad, ka_symptom *symptom)
{
    ka_symptom value = {0}, lines = {0};
    if (ka_values_alike(bad, true, &value)) {
        say(symptom, value.name, "%s output is %s", bad->total > 1 ? "every" : "the", value.clause);
        symptom->everywhere = true;
        return;
    }
    if (ka_values_moved(bad, symptom))
        return;
    ka_place place;
    ka_place_find(bad, &place);
    if (!ka_values_alike(bad, false, &value))
        ka_values_by_line(bad, &lines);

    if (place.name) {
        describe_place(&place, &value, symptom);
        if (lines.name)
            ka_append(symptom->clause, sizeof symptom->clause, ", and %s", lines.clause);
    } else if (lines.name) {
        *symptom = lines;
    } else {
        describe_scattered(bad, &value, symptom);
    }
}

void ka_symptom_find(const ka_cell_source *source, ka_symptom *symptom)
{
    *symptom = (ka_symptom){0};
    ka_bad_cells bad;
    if (!find_bad_cells(source, KA_CELL_WRONG, &bad)) {
        find_bad_cells(source, KA_CELL_UNWRITTEN, &bad);
        describe_unwritten(&bad, symptom);
    } else if (bad.count && source->places_only) {
        ka_place place;
        ka_place_find(&bad, &place);
        if (place.name)
            describe_place(&place, &(ka_symptom){0}, symptom);
    } else if (bad.count && source->values_only) {
        describe_values(&bad, symptom);
    } else if (bad.count) {
        describe_wrong(&bad, symptom);
    }
}

static void read_grid(const void *context, int64_t start, int count, ka_cell_run *run)
{
    const ka_grid *grid = context;
    memcpy(run->got, grid->got + start, count * sizeof(double));
    memcpy(run->expected, grid->expected + start, count * sizeof(double));
    memcpy(run->bound, grid->bound + start, count * sizeof(double));
    memcpy(run->cells, grid->cells + start, count);
}

ka_symptom ka_symptom_describe(const ka_grid *grid)
{
    ka_cell_source source = {.rows = grid->rows,
                             .columns = grid->columns,
                             .end = grid->rows * grid->columns,
                             .is_vector = grid->is_vector,
                             .values_only = grid->values_only,
                             .read = read_grid,
                             .context = grid};
    ka_symptom symptom;
    ka_symptom_find(&source, &symptom);
    return symptom;
}

void ka_symptom_draw(const ka_grid *grid, ka_text *map)
{
    enum { LINES = 8, WIDTH = 64 };
    int64_t lines = grid->columns ? ka_min(grid->rows, LINES) : 0;
    int64_t width = ka_min(grid->columns, WIDTH);
    for (int64_t line = 0; line < lines; line++) {
        uint8_t worst[WIDTH] = {0};
        for (int64_t row = line * grid->rows / lines; row < (line + 1) * grid->rows / lines;
             row++) {
            const uint8_t *cells = grid->cells + row * grid->columns;
            for (int64_t block = 0, column = 0; block < width; block++)
                for (int64_t end = (block + 1) * grid->columns / width; column < end; column++)
                    worst[block] = cells[column] > worst[block] ? cells[column] : worst[block];
        }
        for (int64_t block = 0; block < width; block++)
            ka_text_add_bytes(map, &".x?"[worst[block]], 1);
        ka_text_add(map, "\n");
    }
}
