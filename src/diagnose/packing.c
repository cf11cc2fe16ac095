/* The usual ways to misread a narrow format. Each is a prediction: it must give the kernel's output
 * at several sizes and seeds, those at which the kernel passes among them. */
#include "diagnose/suspects.h"

#include "cases/values.h"
#include "tensor/blocks.h"

#include <math.h>
#include <stdlib.h>

enum { ENOUGH_FAILURES = 2, MOST_ELEMENTS = 1 << 20, GGML_BLOCK = 32 };

/* One block of a tensor, or one row of a tensor that has no scales of its own. */
typedef struct site {
    const ka_tensor *tensor;
    const ka_block_format *format;
    int64_t first, count; /* in elements */
    int64_t index, total; /* of the block, in its row */
    ka_block_parts parts;
    double *values; /* hold what it really decodes to */
} site;

/* ---- Blocks. Each function changes the parts, or else returns false and changes the values. ----
 */

static bool exchange_nibbles(site *s)
{
    int gap = s->format->nibble_gap, bias = s->format->code_bias;
    for (int i = 0; i < s->count; i++) {
        int low = s->parts.codes[i] + bias, high = s->parts.codes[i ^ gap] + bias;
        if (i & gap)
            continue;
        s->parts.codes[i] = (int8_t)(((low & ~15) | (high & 15)) - bias);
        s->parts.codes[i ^ gap] = (int8_t)(((high & ~15) | (low & 15)) - bias);
    }
    return true;
}

/* Which element's nibble is the i-th in the order of the bytes. */
static int64_t in_byte_order(int64_t i, int64_t gap)
{
    int64_t within = i % (2 * gap);
    return i - within + within / 2 + within % 2 * gap;
}

static bool as_neighbours(site *s)
{
    ka_block_parts stored = s->parts;
    for (int i = 0; i < s->count; i++)
        s->parts.codes[i] = stored.codes[in_byte_order(i, s->format->nibble_gap)];
    return true;
}

static bool take_scale(site *s, int64_t index)
{
    ka_block_parts other;
    int64_t step = ka_max(ka_min(index, s->total - 1), 0) - s->index;
    ka_block_unpack(s->tensor->dtype, ka_tensor_at(s->tensor, s->first + step * s->count), &other);
    s->parts.scale = other.scale;
    s->parts.min_scale = other.min_scale;
    return true;
}

static bool next_scale(site *s)
{
    return take_scale(s, s->index + 1);
}

static bool previous_scale(site *s)
{
    return take_scale(s, s->index - 1);
}

static bool first_scale(site *s)
{
    return take_scale(s, 0);
}

static bool pairs_scale(site *s)
{
    return take_scale(s, s->index & ~1);
}

static bool exchanged_scales(site *s)
{
    return take_scale(s, s->index ^ 1);
}

static bool drop_from(site *s, int64_t index)
{
    if (s->index >= index)
        s->parts.scale = s->parts.min_scale = 0;
    return true;
}

static bool drop_odd_block(site *s)
{
    return drop_from(s, s->total & ~1);
}

static bool drop_after_fours(site *s)
{
    return drop_from(s, s->total & ~3);
}

static bool drop_last_block(site *s)
{
    return drop_from(s, s->total - 1);
}

static bool keep_bias(site *s)
{
    for (int i = 0; i < s->count; i++)
        s->parts.codes[i] = (int8_t)(s->parts.codes[i] + s->format->code_bias);
    return true;
}

static bool unsigned_codes(site *s)
{
    for (int i = 0; i < s->count; i++)
        s->values[i] = s->parts.scale * (uint8_t)s->parts.codes[i];
    return false;
}

static bool unsigned_scales(site *s)
{
    for (int i = 0; i < s->count; i++)
        s->values[i] = s->parts.scale * (uint8_t)s->parts.scales[i / s->format->group_elements] *
                       s->parts.codes[i];
    return false;
}

static bool drop_mins(site *s)
{
    s->parts.min_scale = 0;
    return true;
}

static bool add_mins(site *s)
{
    s->parts.min_scale = -s->parts.min_scale;
    return true;
}

static bool drop_top_bits(site *s)
{
    for (int g = 4; g < 8; g++) {
        s->parts.scales[g] &= 15;
        s->parts.mins[g] &= 15;
    }
    return true;
}

static bool drop_sign(site *s)
{
    s->parts.scale = fabs(s->parts.scale);
    s->parts.min_scale = fabs(s->parts.min_scale);
    return true;
}

static bool flush_scale(site *s)
{
    double normal = ka_dtypes[s->format->scale_type].smallest_normal;
    s->parts.scale *= fabs(s->parts.scale) >= normal;
    s->parts.min_scale *= fabs(s->parts.min_scale) >= normal;
    return true;
}

/* ---- Rows of other types. Each function changes the values. ---- */

static double stored_at(const site *s, int64_t i)
{
    return ka_tensor_get(s->tensor, s->first + ka_max(ka_min(i, s->count - 1), 0));
}

static bool exchange_pairs(site *s)
{
    for (int64_t i = 0; i < s->count; i++)
        s->values[i] = stored_at(s, i ^ 1);
    return false;
}

static bool read_as_halves(site *s)
{
    for (int64_t i = 0; i < s->count - s->count % GGML_BLOCK; i++)
        s->values[in_byte_order(i, GGML_BLOCK / 2)] = stored_at(s, i);
    return false;
}

static bool read_as_twin(site *s)
{
    static const ka_dtype twins[KA_DTYPE_COUNT] = {
        [KA_F8_E4M3] = KA_F8_E5M2, [KA_F8_E5M2] = KA_F8_E4M3, [KA_I4] = KA_U4, [KA_U4] = KA_I4};
    ka_elements_load(twins[s->tensor->dtype], s->tensor->data, s->first, s->count, s->values);
    return false;
}

static bool flush_codes(site *s)
{
    for (int64_t i = 0; i < s->count; i++)
        s->values[i] *= fabs(s->values[i]) >= ka_dtypes[s->tensor->dtype].smallest_normal;
    return false;
}

static bool next_groups(site *s)
{
    for (int64_t i = 0; i < s->count; i++)
        s->values[i] = stored_at(s, i + 1);
    return false;
}

static bool previous_groups(site *s)
{
    for (int64_t i = 0; i < s->count; i++)
        s->values[i] = stored_at(s, i - 1);
    return false;
}

static bool read_by_columns(site *s)
{
    for (int64_t i = 0; i < s->count; i++)
        s->values[i] =
            ka_tensor_get(s->tensor, i * ka_tensor_rows(s->tensor) + s->first / s->count);
    return false;
}

#define IS(type) (1ULL << KA_##type)
#define HALVES (IS(Q4_0) | IS(MXFP4) | IS(Q4_K))
#define BLOCKS (HALVES | IS(Q8_0) | IS(Q6_K) | IS(Q8_K))
#define PAIRS (IS(F4_E2M1) | IS(I4) | IS(U4))
/* Besides a bit for each type: any tensor of scales, and a quantiser's output. */
#define SCALES (1ULL << 62)
#define WRITTEN (1ULL << 63)

/* Where several fit, the first is named. The words follow the tensor's name. */
static const struct {
    uint64_t suits;
    bool (*bend)(site *s);
    const char *words;
} misreads[] = {
    {HALVES | IS(Q6_K), exchange_nibbles, "'s nibbles are read in the wrong order: high for low"},
    {HALVES, as_neighbours,
     "'s nibbles are read in the wrong order: as neighbours, though the low ones of a run of bytes "
     "come before all the high ones"},
    {HALVES | IS(Q6_K) | WRITTEN, exchange_nibbles,
     "'s nibbles are written in the wrong order: high for low"},
    {HALVES | WRITTEN, as_neighbours,
     "'s nibbles are written in the wrong order: as neighbours, though the low ones of a run of "
     "bytes come before all the high ones"},
    {PAIRS, exchange_pairs, "'s nibbles are read in the wrong order: the low one comes first"},
    {PAIRS, read_as_halves, "'s nibbles are read in q4_0's order, but neighbours share a byte"},
    {BLOCKS, drop_odd_block, "'s last block is left out where their number is odd"},
    {BLOCKS, drop_after_fours, "'s blocks are taken four at a time, and the rest are left out"},
    {BLOCKS, drop_last_block, "'s last block is left out"},
    {BLOCKS, first_scale, "'s blocks all take the scale of the first"},
    {BLOCKS, next_scale, "'s blocks take the neighbouring block's scale: the next one's"},
    {BLOCKS, previous_scale, "'s blocks take the neighbouring block's scale: the previous one's"},
    {BLOCKS, pairs_scale,
     "'s odd blocks take the neighbouring block's scale: that of the first of their pair"},
    {BLOCKS, exchanged_scales, "'s blocks take the neighbouring block's scale, within each pair"},
    {IS(Q4_0), keep_bias, "'s codes are not lowered by 8"},
    {IS(Q6_K), keep_bias, "'s codes are not lowered by 32"},
    {IS(Q8_0) | IS(Q8_K), unsigned_codes, "'s codes are read as unsigned"},
    {IS(Q6_K), unsigned_scales, "'s group scales are read as unsigned"},
    {IS(Q4_K), drop_mins, "'s minima are not subtracted"},
    {IS(Q4_K), add_mins, "'s minima are added, not subtracted"},
    {IS(Q4_K), drop_top_bits, "'s last four scales and minima lose their top two bits"},
    {BLOCKS, drop_sign, "'s scales lose their sign"},
    {BLOCKS, flush_scale, "'s subnormal scales are read as zero"},
    {IS(I4), read_as_twin, "'s nibbles are read as unsigned"},
    {IS(U4), read_as_twin, "'s nibbles are read as signed"},
    {IS(F8_E4M3), read_as_twin, " is read as f8_e5m2"},
    {IS(F8_E5M2), read_as_twin, " is read as f8_e4m3"},
    {IS(F8_E4M3) | IS(F8_E5M2) | IS(F4_E2M1), flush_codes, "'s subnormal codes are read as zero"},
    {SCALES, next_groups, " is read one group too far along K"},
    {SCALES, previous_groups, " is read one group too early along K"},
    {SCALES, read_by_columns, " is read as if it were stored transposed"},
};

_Static_assert(KA_COUNT(misreads) <= 64 && KA_DTYPE_COUNT <= 62, "each has a bit of a word");

/* A bit for each misread that the tensor could suffer. */
static uint64_t candidates(const ka_problem *problem, int tensor)
{
    uint64_t is = 1ULL << problem->tensors[tensor].dtype, found = 0;
    is |= problem->op->types[tensor] == KA_TYPES_SCALE ? SCALES : 0;
    bool written = tensor >= problem->signature.input_count;
    for (int i = 0; problem->tensors[tensor].present && i < KA_COUNT(misreads); i++)
        if (misreads[i].suits & is && written == !!(misreads[i].suits & WRITTEN))
            found |= 1ULL << i;
    return found;
}

/* An input becomes the f64 values that the kernel would have seen. An output is packed again, as it
 * was meant to be. `room` holds a double for each element. */
static ka_tensor bend(const ka_tensor *tensor, int misread, double *room)
{
    const ka_dtype_info *type = &ka_dtypes[tensor->dtype];
    bool written = misreads[misread].suits & WRITTEN;
    site s = {tensor, type->format};
    s.count = type->format ? type->block_elements : ka_tensor_columns(tensor);
    s.total = ka_tensor_columns(tensor) / ka_max(s.count, 1);
    ka_tensor bent = *tensor;
    bent.data = room;
    bent.dtype = written ? tensor->dtype : KA_F64;
    if (!written)
        ka_elements_load(tensor->dtype, tensor->data, 0, tensor->count, room);
    for (; s.first < tensor->count; s.first += s.count) {
        s.index = s.first / s.count % s.total;
        s.values = room + s.first;
        if (s.format)
            ka_block_unpack(tensor->dtype, ka_tensor_at(tensor, s.first), &s.parts);
        if (!misreads[misread].bend(&s))
            continue;
        if (written)
            ka_block_pack(tensor->dtype, &s.parts, ka_tensor_at(&bent, s.first));
        else
            ka_block_values(tensor->dtype, &s.parts, s.values);
    }
    return bent;
}

/* Where a fault may lie: in the tensors whose bits are set, and in any of the `alive` ways. */
typedef struct suspicion {
    unsigned tensors;
    uint64_t alive;
} suspicion;

/* Each tensor alone; then the first two together, since one routine may decode both. */
static int list_suspicions(const ka_problem *problem, suspicion *list)
{
    int count = 0;
    for (int i = 0; i < problem->signature.tensor_count; i++)
        list[count++] = (suspicion){1U << i, candidates(problem, i)};
    if (problem->signature.input_count > 1)
        list[count++] = (suspicion){3, list[0].alive & list[1].alive};
    return count;
}

static bool gives_the_outputs(ka_trial *trial, unsigned tensors, int misread)
{
    ka_task variant = trial->task;
    double *room = malloc((size_t)(ka_task_elements(&variant) + 1) * sizeof *room), *next = room;
    variant.pattern = NULL;
    for (int i = 0; room && i < variant.signature->tensor_count; i++) {
        if (!(tensors >> i & 1))
            continue;
        variant.tensors[i] = bend(&trial->task.tensors[i], misread, next);
        next += variant.tensors[i].count;
    }
    ka_tally tally;
    bool gives = room && ka_outputs_meet(trial, &variant, &tally) && !tally.undefined;
    free(room);
    return gives;
}

/* Keeps the misreads that give the outputs in the trial's task. False if none is left. */
static bool refute(ka_trial *trial, suspicion *list, int count)
{
    bool any = false;
    for (suspicion *s = list; s < list + count; s++) {
        for (int i = 0; i < KA_COUNT(misreads); i++)
            if (s->alive >> i & 1 && !gives_the_outputs(trial, s->tensors, i))
                s->alive &= ~(1ULL << i);
        any |= s->alive != 0;
    }
    return any;
}

/* The showcase, with so many blocks along each packed axis beyond a multiple of eight. */
static ka_case with_blocks(const ka_diagnosis *d, int64_t blocks)
{
    ka_case c = d->showcase;
    for (int dim = 0; dim < d->problem->signature.dim_count; dim++) {
        int64_t step = d->problem->dims[dim].rule.step, unit = ka_max(step, GGML_BLOCK);
        bool packed = step > 1 || ka_problem_is_along_rows(d->problem, dim);
        if (packed && ka_problem_varies(d->problem, dim))
            c.dims[dim] = ka_sizes_snap(&d->problem->dims[dim].sizes,
                                        (c.dims[dim] / unit / 8 * 8 + blocks) * unit);
    }
    return c;
}

bool ka_suspect_packing(ka_diagnosis *d)
{
    static const int64_t block_counts[] = {5, 6, 7, 4, 13, 3, 9, 10, 1, 2, 1, 2, 1, 2, 1, 2};
    const ka_tensor_spec *tensors = d->problem->signature.tensors;
    suspicion list[KA_MAX_TENSORS + 1] = {0};
    int count = list_suspicions(d->problem, list), failures = 0;
    bool any = false;
    for (int i = 0; i < count; i++)
        any |= list[i].alive != 0;
    if (!any || ka_task_elements(&d->trial->task) > MOST_ELEMENTS)
        return false;
    for (int run = 0; any && run < KA_COUNT(block_counts); run++) {
        ka_case c = with_blocks(d, block_counts[run]);
        c.seed += (uint32_t)run;
        failures += ka_reproducer_fails(d->repro, &c);
        const ka_finding *latest = &d->repro->latest;
        any = (ka_fault_is_numeric(latest->fault) || !ka_finding_ends_case(latest)) &&
              refute(d->trial, list, count);
    }
    /* The suspects that follow expect the showcase's output. */
    ka_reproducer_fails(d->repro, &d->showcase);
    for (const suspicion *s = list; any && failures >= ENOUGH_FAILURES && s < list + count; s++) {
        if (!s->alive)
            continue;
        bool both = s->tensors & (s->tensors - 1);
        KA_SAY(d, KA_CAUSE, "%s%s%s%s", tensors[__builtin_ctz(s->tensors)].name,
               misreads[__builtin_ctzll(s->alive)].words, both ? ", and likewise in " : "",
               both ? tensors[1].name : "");
        return true;
    }
    return false;
}
