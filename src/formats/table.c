/* CSV, TSV and whitespace text. Titles and headers come first, and after them every cell must be a
 * number. Whatever could be read in two ways is refused, with the option that settles it. */
#include "formats/cells.h"
#include "formats/numbers.h"
#include "formats/numeral.h"
#include "formats/readers.h"

#include <inttypes.h>

enum { MAX_HEADING_LINES = 1000 };

typedef struct place {
    int64_t line, column;
    ka_slice cell;
} place;

typedef struct table {
    const ka_read_options *options;
    ka_error *error;
    ka_text_lines lines;
    char delimiter;
    int64_t margin; /* empty cells before each row */
    bool has_index; /* the first cell of each row is its number */
    int64_t first_line, first_index, rows, columns;
    ka_text_lines body; /* at the last heading */
    ka_text *empty_rows;
    ka_numbers numbers;
    char mark; /* the decimal mark seen so far */
    bool mark_is_sure, could_be_one_column;
    place first_mark, too_wide;
} table;

KA_PRINTF(3) static void complain(const table *in, place at, const char *format, ...)
{
    char why[256];
    va_list args;
    va_start(args, format);
    ka_vformat(why, sizeof why, format, args);
    va_end(args);
    int64_t length = at.cell.end - at.cell.start;
    ka_error_set(in->error, KA_INVALID, "line %" PRId64 ", column %" PRId64 ": '%.*s%s' %s",
                 at.line, at.column, (int)ka_min(length, 40), at.cell.start,
                 length > 40 ? "..." : "", why);
}

#define refuse(in, at, ...) (complain((in), (at), __VA_ARGS__), KA_INVALID)

static ka_code refuse_cell(const table *in, place at)
{
    bool empty = at.cell.start == at.cell.end;
    return refuse(in, at, empty ? "is empty, where a number is needed" : "is not a number");
}

/* What a line holds. */
typedef struct survey {
    char delimiter;
    ka_slice text;
    int64_t margin, cells; /* empty cells at the start, and all the others */
    int64_t numbers, reals, lookalikes;
    bool counts_from_zero; /* 0, 1, 2 and so on: the column names that pandas makes up */
    place odd;             /* the first cell that is no number */
} survey;

static survey survey_with(char delimiter, const ka_text_lines *lines)
{
    survey seen = {delimiter, lines->line, .counts_from_zero = true};
    ka_cells cells = {lines->line, delimiter};
    while (ka_cells_next(&cells)) {
        ka_slice cell = cells.cell;
        if (cell.start == cell.end && !seen.cells) {
            seen.margin++;
            continue;
        }
        ka_numeral numeral;
        ka_numeral_read(cell.start, cell.end, 0, &numeral);
        char number[24] = "";
        if (seen.counts_from_zero)
            seen.counts_from_zero =
                ka_format(number, sizeof number, "%" PRId64, seen.cells) == cell.end - cell.start &&
                memcmp(number, cell.start, cell.end - cell.start) == 0;
        seen.cells++;
        seen.numbers += numeral.kind != KA_NUMERAL_NONE;
        seen.reals += numeral.kind == KA_NUMERAL_REAL && numeral.mark;
        seen.lookalikes += !numeral.kind && ka_numeral_resembles(cell.start, cell.end);
        if (!numeral.kind && !seen.odd.line)
            seen.odd = (place){lines->number, cells.number, cell};
    }
    return seen;
}

static survey survey_line(const table *in, const ka_text_lines *lines)
{
    ka_slice line = lines->line;
    char delimiter = ka_line_delimiter(line);
    bool commas_are_decimal =
        in->options->decimal_mark == ',' && !memchr(line.start, '"', line.end - line.start);
    return survey_with(delimiter == ',' && commas_are_decimal ? ' ' : delimiter, lines);
}

/* A heading that is like a row may be a damaged row, and dropping one would be a misreading. */
static ka_code check_heading(const table *in, const ka_text_lines *heading, const survey *row)
{
    survey alone = survey_line(in, heading), as_row = survey_with(row->delimiter, heading);
    bool fits = as_row.cells == row->cells && as_row.numbers + as_row.lookalikes > 0;
    bool mostly_numbers = alone.numbers + alone.reals > alone.cells - alone.numbers;
    place odd = fits && as_row.odd.line ? as_row.odd : alone.odd;
    if (!alone.odd.line || !(fits || mostly_numbers))
        return KA_OK;
    if (odd.cell.start == odd.cell.end)
        return refuse_cell(in, odd);
    return refuse(in, odd,
                  "is not a number, and it is ambiguous whether its line is data or a header; if "
                  "it is a header, pass --skip-rows %" PRId64,
                  odd.line);
}

/* pandas and R leave the cell above the row numbers empty. */
static bool heads_an_index(const survey *header, const survey *row)
{
    return header->margin == 1 && !row->margin && header->cells + 1 == row->cells;
}

/* Leaves the first row of numbers as the current line, and describes it and the line above. */
static ka_code find_first_row(table *in, survey *row, survey *above)
{
    while (in->lines.number < in->options->skip_rows && ka_text_lines_next(&in->lines))
        continue;
    ka_text_lines headings = in->lines;
    survey suspect = {0};
    for (int count = 0;; count++, *above = *row) {
        if (count == MAX_HEADING_LINES || !ka_text_lines_next_filled(&in->lines))
            return suspect.odd.line
                       ? refuse_cell(in, suspect.odd)
                       : ka_fail(in->error, KA_INVALID, "no numbers are found by line %" PRId64,
                                 ka_max(in->lines.number, 1));
        *row = survey_line(in, &in->lines);
        if (row->odd.line) {
            suspect = !suspect.odd.line && row->numbers + row->lookalikes ? *row : suspect;
            continue;
        }
        ka_text_lines next = in->lines;
        if (row->margin != 1 || !row->counts_from_zero || !ka_text_lines_next_filled(&next))
            break;
        survey below = survey_line(in, &next);
        if (!heads_an_index(row, &below))
            break;
    }
    for (in->body = headings;
         ka_text_lines_next_filled(&headings) && headings.number < in->lines.number;
         in->body = headings)
        KA_TRY(check_heading(in, &headings, row));
    return KA_OK;
}

static ka_code note_mark(table *in, const ka_numeral *numeral, place at)
{
    if (!in->mark) {
        in->mark = numeral->mark;
        in->first_mark = at;
    }
    in->mark_is_sure |= !numeral->doubtful;
    if (numeral->mark == in->mark)
        return KA_OK;
    return refuse(in, at,
                  "is ambiguous: line %" PRId64 " has a decimal %s; pass --decimal point or "
                  "--decimal comma",
                  in->first_mark.line, in->mark == '.' ? "point" : "comma");
}

static ka_code read_number(table *in, const ka_cells *cells, place at)
{
    ka_numeral numeral;
    ka_numeral_read(at.cell.start, at.cell.end, in->options->decimal_mark, &numeral);
    if (!numeral.kind)
        return refuse_cell(in, at);
    if (numeral.mark == ',' && in->columns == 1 && in->delimiter == ' ' && !cells->quoted &&
        !in->options->decimal_mark)
        return refuse(in, at,
                      "is ambiguous: a ragged row, or a decimal comma; for the latter, pass "
                      "--decimal comma");
    if (numeral.mark && !in->options->decimal_mark)
        KA_TRY(note_mark(in, &numeral, at));
    if (numeral.kind == KA_NUMERAL_REAL)
        ka_numbers_add_real(&in->numbers, numeral.value);
    else if (numeral.kind == KA_NUMERAL_OVERFLOW ||
             !ka_numbers_add_integer(&in->numbers, numeral.plain, numeral.length))
        return refuse(in, at, "overflows fp64");
    if (in->numbers.too_wide && !in->too_wide.line)
        in->too_wide = at;
    if (in->could_be_one_column) {
        bool second = cells->number == 2;
        in->could_be_one_column =
            (second || numeral.kind == KA_NUMERAL_INTEGER) && !numeral.mark && !cells->quoted &&
            (!second ||
             (at.cell.start[-1] == ',' && *at.cell.start >= '0' && *at.cell.start <= '9'));
    }
    return in->numbers.slots.failed ? ka_fail_memory(in->error) : KA_OK;
}

static ka_code read_index(table *in, place at)
{
    char number[24];
    int64_t length = at.cell.end - at.cell.start;
    if (!in->rows)
        in->first_index = length == 1 && *at.cell.start == '1';
    if (ka_format(number, sizeof number, "%" PRId64, in->first_index + in->rows) == length &&
        memcmp(number, at.cell.start, length) == 0)
        return KA_OK;
    return refuse(in, at,
                  "is ambiguous: its column has no name, but does not number the rows; to read it "
                  "as data, pass --skip-rows %" PRId64,
                  in->first_line - 1);
}

static ka_code read_row(table *in)
{
    ka_cells cells = {in->lines.line, in->delimiter};
    int64_t found = 0;
    while (ka_cells_next(&cells)) {
        place at = {in->lines.number, cells.number, cells.cell};
        if (cells.number <= in->margin && at.cell.start != at.cell.end)
            return refuse(in, at, "is under an empty cell of line %" PRId64, in->first_line);
        if (cells.number <= in->margin)
            continue;
        if (in->has_index && cells.number == 1)
            KA_TRY(read_index(in, at));
        else if (found++ < in->columns)
            KA_TRY(read_number(in, &cells, at));
    }
    in->rows++;
    if (found == in->columns)
        return KA_OK;
    return ka_fail(
        in->error, KA_INVALID,
        "line %" PRId64 ": ragged: %" PRId64 " %s, where line %" PRId64 " has %" PRId64 "%s",
        in->lines.number, found, found == 1 ? "value" : "values", in->first_line, in->columns,
        in->could_be_one_column ? "; for decimal commas, pass --decimal comma" : "");
}

/* As pandas writes one: a delimiter between each two columns, and nothing else. */
static bool is_empty_row(const table *in, ka_slice line)
{
    if (in->margin || in->has_index || in->delimiter == ' ' ||
        line.end - line.start != in->columns - 1)
        return false;
    while (line.start < line.end && *line.start == in->delimiter)
        line.start++;
    return line.start == line.end && in->columns > 1;
}

static ka_code read_rows(table *in)
{
    for (in->lines = in->body; ka_text_lines_next(&in->lines);) {
        ka_slice line = in->lines.line;
        if (ka_line_is_filled(line))
            KA_TRY(read_row(in));
        else if (is_empty_row(in, line))
            ka_text_add_bytes(in->empty_rows, (const char *)&in->rows, sizeof in->rows);
        /* This is how CSV tells a missing value from a blank line. */
        else if (in->columns == 1 && line.end - line.start == 2 && *line.start == '"')
            return refuse(in, ((place){in->lines.number, 1, line}), "is a missing value");
    }
    return in->empty_rows->failed ? ka_fail_memory(in->error) : KA_OK;
}

static void add_notes(const table *in, const survey *row, const survey *above, ka_tensor_file *file)
{
    if (above->cells)
        ka_strings_printf(&file->notes, "took what is above line %" PRId64 " as a heading",
                          in->first_line);
    if (in->has_index)
        ka_strings_add(&file->notes, "took the first column as row numbers");
    if (in->mark == ',')
        ka_strings_add(&file->notes, "read decimal commas");
    if (!above->cells && row->counts_from_zero && in->numbers.any_real && in->columns > 1)
        ka_strings_printf(&file->notes,
                          "read line %" PRId64 " as data; if it is a header, pass --skip-rows "
                          "%" PRId64,
                          in->first_line, in->first_line);
}

static ka_code read_table(table *in, ka_tensor_file *file)
{
    survey row = {0}, above = {0};
    KA_TRY(find_first_row(in, &row, &above));
    if (above.cells)
        above = survey_with(row.delimiter, &(ka_text_lines){.line = above.text});
    in->first_line = in->lines.number;
    in->delimiter = row.delimiter;
    in->margin = row.margin;
    in->has_index = above.cells && heads_an_index(&above, &row);
    in->columns = row.cells - in->has_index;
    in->could_be_one_column = row.delimiter == ',' && row.cells == 2 && !row.margin &&
                              above.cells + above.margin < 2 && !in->options->decimal_mark;
    KA_TRY(read_rows(in));

    if (in->mark == ',' && !in->mark_is_sure)
        return refuse(in, in->first_mark,
                      "is ambiguous: a decimal comma, or thousands; pass --decimal comma or "
                      "--decimal point");
    if (ka_numbers_lose_digits(&in->numbers))
        return refuse(in, in->too_wide, "overflows: " KA_TOO_WIDE);
    add_notes(in, &row, &above, file);
    file->header = above.cells == in->columns ? above.text : (ka_slice){0};
    file->doubtful_line = in->could_be_one_column ? in->first_line : 0;
    ka_saved_tensor *tensor;
    KA_TRY(ka_tensor_file_add(file, NULL, 0, &tensor, in->error));
    tensor->array = (ka_array){.rank = 2, .shape = {in->rows, in->columns}};
    return ka_numbers_finish(&in->numbers, tensor, in->error);
}

ka_code ka_table_read(ka_tensor_file *file, const ka_read_options *options, ka_error *error)
{
    const char *text = file->input.data, *nul = memchr(text, '\0', file->input.size);
    if (nul)
        return ka_fail(
            error, KA_INVALID,
            "byte %td is NUL, so this is not text; name raw bytes .bin, and give --dtype",
            nul - text);
    table in = {options, error, .lines.rest = {text, text + file->input.size},
                .empty_rows = &file->empty_rows};
    ka_code code = read_table(&in, file);
    ka_text_free(&in.numbers.slots);
    return code;
}
