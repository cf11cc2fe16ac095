/* Opens both files, gives shapes to those that have none, and pairs their tensors. */
#include "compare/files.h"

#include "formats/bytes.h"

#include <float.h>
#include <stdlib.h>

/* More threads than this add no memory bandwidth. */
enum { MOST_THREADS = 8 };

const ka_option_group ka_tolerance_options = {
    "Agreement, which is |candidate - reference| <= atol + rtol*|reference|",
    (const ka_option[]){
        {"atol", "A", "absolute tolerance; with neither, those of torch.testing.assert_close"},
        {"rtol", "R", "relative tolerance; if only one is given, the other is 0"},
        {"equal-nan", NULL, "let NaN agree with NaN"},
        {NULL}}};

const ka_option_group ka_reading_options = {
    "Reading .npy, .npz, safetensors, JSON, CSV, TSV, whitespace text and raw bytes",
    (const ka_option[]){
        {"dtype", "TYPE[,TYPE]",
         "the type of raw bytes, or of bits saved as integers; for text, whose tolerances to use"},
        {"shape", "N,N,...", "the shape of raw bytes or of text (default: the other file's)"},
        {"tensor", "NAME", "compare only this tensor of an archive"},
        {"decimal", "point|comma", "the decimal mark of text, where that is ambiguous"},
        {"skip-rows", "N[,N]", "lines to pass over at the top of text"},
        {NULL}}};

typedef struct plan {
    ka_file_comparison *result;
    ka_compare_request request;
    ka_read_options reading[2];
    ka_dtype dtypes[2];
    ka_array shape; /* of rank -1 if none was given */
    bool shape_was_used;
    const char *paths[2], *tensor_name;
    ka_pool *pool;
    ka_saved_tensor *pair[2];
    ka_code codes[2];
    ka_error errors[2];
} plan;

/* An option's value for one side: "A" is for both, and "A,B" gives one to each. */
static const char *side_of(const char *value, int side, char part[64])
{
    const char *comma = strchr(value, ',');
    ka_format(part, 64, "%.*s", comma && !side ? (int)(comma - value) : 63,
              comma && side ? comma + 1 : value);
    return part;
}

static ka_code parse_shape(const char *text, ka_array *shape, ka_error *error)
{
    static const char between[] = "[]() ,x";
    shape->rank = 0;
    for (const char *at = text + strspn(text, "[( "); *at && !strchr("])", *at);) {
        char digits[24] = "";
        size_t length = strcspn(at, between);
        if (length < sizeof digits)
            memcpy(digits, at, length);
        if (shape->rank == KA_ARRAY_MAX_RANK || !ka_parse_int(digits, &shape->shape[shape->rank]) ||
            shape->shape[shape->rank++] < 0)
            return ka_fail(
                error, KA_INVALID,
                "--shape takes at most %d lengths from 0 to 2^63 - 1, as in 2,3; not '%s'",
                KA_ARRAY_MAX_RANK, text);
        at += length + strspn(at + length, " ");
        at += *at == ',' || *at == 'x';
        at += strspn(at, " ");
    }
    return ka_array_lay_out(shape, false, NULL, error);
}

ka_code ka_tolerance_read(const ka_settings *settings, ka_compare_request *request, ka_error *error)
{
    ka_tolerance *tolerance = &request->tolerance;
    KA_TRY(ka_settings_real(settings, "atol", 0, DBL_MAX, &tolerance->atol, error));
    KA_TRY(ka_settings_real(settings, "rtol", 0, DBL_MAX, &tolerance->rtol, error));
    tolerance->equal_nan = ka_settings_flag(settings, "equal-nan");
    request->has_tolerance = ka_settings_get(settings, "atol") || ka_settings_get(settings, "rtol");
    return KA_OK;
}

static ka_code read_settings(const ka_settings *settings, plan *work, ka_error *error)
{
    KA_TRY(ka_tolerance_read(settings, &work->request, error));
    work->tensor_name = ka_settings_get(settings, "tensor");

    int mark = 2;
    KA_TRY(ka_settings_choice(settings, "decimal", (const char *[]){"point", "comma", NULL}, &mark,
                              error));
    const char *dtype = ka_settings_get(settings, "dtype");
    const char *skip = ka_settings_get(settings, "skip-rows");
    for (int side = 0; side < 2; side++) {
        char part[64];
        ka_read_options *reading = &work->reading[side];
        *reading = (ka_read_options){dtype ? &work->dtypes[side] : NULL, ".,"[mark]};
        if (dtype)
            KA_TRY(ka_dtype_parse(side_of(dtype, side, part), &work->dtypes[side], error));
        if (skip && (!ka_parse_int(side_of(skip, side, part), &reading->skip_rows) ||
                     reading->skip_rows < 0))
            return ka_fail(error, KA_INVALID,
                           "--skip-rows takes a count, or one for each file; not '%s'", skip);
    }
    const char *shape = ka_settings_get(settings, "shape");
    work->shape = (ka_array){.dtype = KA_U8, .rank = -1};
    return shape ? parse_shape(shape, &work->shape, error) : KA_OK;
}

static void open_side(void *context, int64_t side, int64_t end, int thread)
{
    (void)end, (void)thread;
    plan *work = context;
    work->codes[side] = ka_tensor_file_open(&work->result->files[side], work->paths[side],
                                            &work->reading[side], &work->errors[side]);
}

static void load_side(void *context, int64_t side, int64_t end, int thread)
{
    (void)end, (void)thread;
    plan *work = context;
    work->codes[side] =
        ka_saved_tensor_load(&work->result->files[side], work->pair[side], &work->errors[side]);
}

/* Parsing and inflating take far longer than comparing, so the two sides do them at once. */
static ka_code on_both_sides(plan *work, ka_pool_task *task, ka_pool *pool, ka_error *error)
{
    ka_pool_for(pool, 2, 1, task, work);
    int failed = work->codes[0] == KA_OK;
    if (work->codes[failed] != KA_OK && error)
        *error = work->errors[failed];
    return work->codes[failed];
}

static bool is_text(const ka_tensor_file *file)
{
    return file->format == KA_FILE_TABLE || file->format == KA_FILE_JSON;
}

static void reshape(ka_array *array, const ka_array *like)
{
    array->rank = like->rank;
    memcpy(array->shape, like->shape, sizeof array->shape);
    ka_array_lay_out(array, false, NULL, NULL);
}

/* Text takes the shape only if that keeps its rows whole. */
static bool can_take_shape(const ka_array *array, const ka_array *wanted)
{
    int64_t count = ka_array_count(array), width = array->rank ? array->shape[array->rank - 1] : 1;
    return count == ka_array_count(wanted) &&
           (width == 1 || width == count || width == wanted->shape[wanted->rank - 1]);
}

static ka_code apply_given_shape(plan *work, int side, ka_error *error)
{
    const ka_tensor_file *file = &work->result->files[side];
    ka_array *array = &work->pair[side]->array, wanted = work->shape;
    if (file->format == KA_FILE_RAW) {
        int64_t needed;
        wanted.dtype = array->dtype;
        if (ka_array_lay_out(&wanted, false, &needed, error) != KA_OK ||
            ka_expect_bytes(&wanted, 0, file->input.size, needed, error) != KA_OK) {
            ka_error_prefix(error, "%s", file->path);
            return KA_INVALID;
        }
    } else if (!is_text(file) || !can_take_shape(array, &wanted)) {
        return KA_OK;
    }
    reshape(array, &wanted);
    work->shape_was_used = true;
    return KA_OK;
}

/* Raw bytes have no shape, and a table cannot tell a vector from a matrix of one row or column. */
static void infer_shape(ka_file_format format, ka_array *array, const ka_array *other)
{
    bool is_line = format == KA_FILE_TABLE && array->rank == 2 &&
                   (array->shape[0] == 1 || array->shape[1] == 1);
    if (ka_array_count(array) == ka_array_count(other) &&
        (format == KA_FILE_RAW || (is_line && other->rank < 2)))
        reshape(array, other);
}

/* They are NaN, unless only passing over them gives the two sides as many elements. */
static ka_code settle_empty_rows(plan *work, ka_error *error)
{
    ka_tensor_file *files = work->result->files;
    int64_t without[2], with[2];
    for (int side = 0; side < 2; side++) {
        without[side] = with[side] = ka_array_count(&work->pair[side]->array);
        if (files[side].empty_rows.length)
            with[side] = ka_table_count_with_empty_rows(&files[side]);
    }
    bool padding = without[0] == without[1] && with[0] != with[1];
    for (int side = 0; side < 2; side++) {
        if (with[side] == without[side])
            continue;
        ka_strings_add(&files[side].notes,
                       padding
                           ? "passed over rows of empty cells, for which the other file has no room"
                           : "took rows of empty cells for NaN, as pandas writes them");
        if (!padding)
            KA_TRY(ka_table_restore_empty_rows(&files[side], error));
    }
    return KA_OK;
}

static ka_code settle_shapes(plan *work, ka_error *error)
{
    const ka_tensor_file *files = work->result->files;
    KA_TRY(settle_empty_rows(work, error));
    for (int side = 0; side < 2; side++) {
        ka_array *array = &work->pair[side]->array, *other = &work->pair[!side]->array;
        if (files[side].doubtful_line && ka_array_count(other) == array->shape[0] &&
            other->rank <= 2)
            return ka_fail(error, KA_INVALID,
                           "%s: line %" PRId64 ": ambiguous: two columns of integers, or one with "
                           "decimal commas; pass --decimal point or --decimal comma",
                           files[side].path, files[side].doubtful_line);
    }
    for (int side = 0; side < 2 && work->shape.rank >= 0; side++)
        KA_TRY(apply_given_shape(work, side, error));
    /* Raw bytes go first, so that a table beside them keeps its rows. */
    for (int turn = 0, side = files[1].format == KA_FILE_RAW; turn < 2; turn++, side = !side)
        if (work->shape.rank < 0)
            infer_shape(files[side].format, &work->pair[side]->array, &work->pair[!side]->array);
    return KA_OK;
}

static ka_code judge_pair(plan *work, ka_error *error)
{
    ka_file_comparison *result = work->result;
    ka_saved_tensor *reference = work->pair[0], *candidate = work->pair[1];
    if (reference && candidate) {
        bool large = ka_array_count(&reference->array) > 1 << 14;
        KA_TRY(on_both_sides(work, load_side, large ? work->pool : NULL, error));
    }
    ka_judgement *judgement = &result->judgements[result->count++];
    KA_TRY(ka_judge_arrays(reference ? &reference->array : NULL,
                           candidate ? &candidate->array : NULL, &work->request, work->pool,
                           judgement, error));
    for (int side = 0; side < 2; side++) {
        if (work->pair[side]) {
            judgement->name = judgement->name ? judgement->name : work->pair[side]->name;
            ka_saved_tensor_unload(work->pair[side]);
        }
    }
    if (judgement->comparison.status > result->status)
        result->status = judgement->comparison.status;
    return KA_OK;
}

/* Of a type that cannot be read. Unless their bytes are the same, `obstacle` says why. */
static void pass_over_pair(plan *work, ka_error *obstacle)
{
    int side = !work->pair[0]->unreadable;
    ka_saved_tensor *tensor = work->pair[side];
    bool twins = ka_saved_tensors_are_twins(work->pair[0], work->pair[1]);
    ka_strings_printf(&work->result->notes, "tensor '%s' %s: %s", tensor->name,
                      twins ? "has the same bytes in both, and was not read" : "was not compared",
                      tensor->unreadable);
    if (!twins)
        ka_saved_tensor_load(&work->result->files[side], tensor, obstacle);
}

static ka_code judge_by_name(plan *work, ka_error *error)
{
    ka_file_comparison *result = work->result;
    const ka_tensor_file *files = result->files;
    ka_error obstacle = {KA_OK};
    for (int i = 0, j = 0; i < files[0].count || j < files[1].count;) {
        int order = i == files[0].count ? 1
                    : j == files[1].count
                        ? -1
                        : strcmp(files[0].tensors[i].name, files[1].tensors[j].name);
        work->pair[0] = order <= 0 ? &files[0].tensors[i++] : NULL;
        work->pair[1] = order >= 0 ? &files[1].tensors[j++] : NULL;
        if (order == 0 && (work->pair[0]->unreadable || work->pair[1]->unreadable))
            pass_over_pair(work, &obstacle);
        else
            KA_TRY(judge_pair(work, error));
    }
    /* What could not be read might hold the only difference. */
    if (obstacle.code != KA_OK && result->status != KA_CLOSE_DRIFT)
        return ka_fail(error, KA_INVALID, "%s%s", obstacle.message,
                       result->count ? "; the other tensors agree, and --tensor picks one" : "");
    return KA_OK;
}

/* The one tensor of a side that is to be compared; NULL if the name is missing there. */
static ka_code pick_tensor(plan *work, int side, ka_suggestion *near, ka_error *error)
{
    const ka_tensor_file *file = &work->result->files[side];
    if (!work->tensor_name && file->count > 1)
        return ka_fail(
            error, KA_INVALID,
            "%s holds %d tensors, and %s is not an archive; choose one, as in --tensor %s",
            file->path, file->count, work->paths[!side], file->tensors[0].name);
    for (ka_saved_tensor *tensor = file->tensors; tensor < file->tensors + file->count; tensor++) {
        if (!work->tensor_name || !tensor->name || strcmp(tensor->name, work->tensor_name) == 0)
            work->pair[side] = tensor;
        else
            ka_suggestion_offer(near, tensor->name);
    }
    return KA_OK;
}

static ka_code judge_one(plan *work, ka_error *error)
{
    ka_suggestion near = {.typed = work->tensor_name};
    KA_TRY(pick_tensor(work, 0, &near, error));
    KA_TRY(pick_tensor(work, 1, &near, error));
    ka_saved_tensor *reference = work->pair[0], *candidate = work->pair[1];
    if (work->tensor_name && !(reference && reference->name) && !(candidate && candidate->name))
        return ka_fail(error, KA_INVALID, "neither file has a tensor named '%s'%s",
                       work->tensor_name, ka_suggestion_hint(&near, ""));
    if (reference && candidate)
        KA_TRY(settle_shapes(work, error));
    return judge_pair(work, error);
}

static void add_notes(const plan *work)
{
    ka_file_comparison *result = work->result;
    for (const ka_tensor_file *file = result->files; file < result->files + 2; file++) {
        for (int i = 0; i < file->notes.count; i++)
            ka_strings_printf(&result->notes, "%s: %s", file->path, file->notes.items[i]);
        if (file->doubtful_line && result->status == KA_CLOSE_DRIFT)
            ka_strings_printf(&result->notes,
                              "%s: read two columns; for one with decimal commas, pass --decimal "
                              "comma",
                              file->path);
    }
    ka_slice first = result->files[0].header, second = result->files[1].header;
    if (first.start && second.start && !ka_same_cells(first, second))
        ka_strings_add(&result->notes, "the headers differ; columns are compared by position");
    bool typed = work->reading[0].dtype;
    for (int side = 0; side < 2; side++) {
        const ka_tensor_file *file = &result->files[side];
        typed &= !is_text(file);
        for (int i = 0; i < file->count; i++)
            typed &= file->tensors[i].array.dtype != work->dtypes[side];
    }
    if (typed)
        ka_strings_add(&result->notes, "--dtype was not used: both files have types of their own");
    if (work->shape.rank >= 0 && !work->shape_was_used)
        ka_strings_add(&result->notes, "--shape was not used: it fits no raw or text file here");
}

static ka_code compare_open_files(plan *work, ka_error *error)
{
    ka_file_comparison *result = work->result;
    const ka_tensor_file *files = result->files;
    result->by_name = files[0].tensors[0].name && files[1].tensors[0].name && !work->tensor_name;
    result->judgements =
        calloc(result->by_name ? files[0].count + files[1].count : 1, sizeof *result->judgements);
    if (!result->judgements)
        return ka_fail_memory(error);
    for (int side = 0; side < 2; side++)
        work->request.nominal[side] = is_text(&files[side]) ? work->reading[side].dtype : NULL;
    KA_TRY(result->by_name ? judge_by_name(work, error) : judge_one(work, error));
    add_notes(work);
    return result->notes.failed ? ka_fail_memory(error) : KA_OK;
}

ka_code ka_compare_files(const char *reference_path, const char *candidate_path,
                         const ka_settings *settings, ka_file_comparison *result, ka_error *error)
{
    *result = (ka_file_comparison){0};
    plan work = {result, .paths = {reference_path, candidate_path}};
    if (strcmp(reference_path, "-") == 0 && strcmp(candidate_path, "-") == 0)
        return ka_fail(error, KA_INVALID, "only one of the files can be standard input");
    KA_TRY(read_settings(settings, &work, error));
    work.pool = ka_pool_new((int)ka_min(ka_cpu_count(), MOST_THREADS));
    ka_code code = on_both_sides(&work, open_side, work.pool, error);
    if (code == KA_OK)
        code = compare_open_files(&work, error);
    ka_pool_free(work.pool);
    return code;
}

void ka_file_comparison_free(ka_file_comparison *result)
{
    ka_tensor_file_close(&result->files[0]);
    ka_tensor_file_close(&result->files[1]);
    free(result->judgements);
    ka_strings_free(&result->notes);
    *result = (ka_file_comparison){0};
}
