#include "formats/cells.h"

#include "formats/numeral.h"

#include <string.h>

bool ka_text_lines_next(ka_text_lines *lines)
{
    const char *at = lines->rest.start, *end = lines->rest.end;
    if (at == end)
        return false;
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    lines->line = (ka_slice){lines->rest.start, at};
    lines->number++;
    at += end - at > 1 && at[0] == '\r' && at[1] == '\n';
    lines->rest.start = at + (at < end);
    return true;
}

/* Ctrl-Z is how DOS ended a file. */
static int blank_length(const char *at, const char *end, char delimiter)
{
    if (at == end || (*at > ' ' && *at < 0x7f))
        return 0;
    if (*at == '\t')
        return delimiter != '\t';
    return *at == '\f' || *at == '\x1a' ? 1 : ka_space_length(at, end);
}

static const char *past_blanks(const char *at, const char *end, char delimiter)
{
    for (int length; (length = blank_length(at, end, delimiter));)
        at += length;
    return at;
}

static bool is_filler(char c)
{
    return c == ',' || c == ';' || c == '|' || c == '"';
}

static const char *past_filler(const char *at, const char *end)
{
    for (at = past_blanks(at, end, ' '); at < end && is_filler(*at);)
        at = past_blanks(at + 1, end, ' ');
    return at;
}

bool ka_line_is_filled(ka_slice line)
{
    const char *at = past_filler(line.start, line.end), *stop = at;
    if (at == line.end || *at != '#')
        return at < line.end;
    while (stop < line.end && !is_filler(*stop) && !blank_length(stop, line.end, ' '))
        stop++;
    return ka_numeral_resembles(at, stop);
}

bool ka_text_lines_next_filled(ka_text_lines *lines)
{
    while (ka_text_lines_next(lines))
        if (ka_line_is_filled(lines->line))
            return true;
    return false;
}

bool ka_same_cells(ka_slice a, ka_slice b)
{
    ka_cells first = {a, ka_line_delimiter(a)}, second = {b, ka_line_delimiter(b)};
    while (ka_cells_next(&first)) {
        ptrdiff_t length = first.cell.end - first.cell.start;
        if (!ka_cells_next(&second) || second.cell.end - second.cell.start != length ||
            memcmp(first.cell.start, second.cell.start, length) != 0)
            return false;
    }
    return !ka_cells_next(&second);
}

char ka_line_delimiter(ka_slice line)
{
    /* A gap is white space between two cells' worth of text. A comma with no space or quote beside
     * it may be a decimal one, so gaps outrank it. */
    bool seen[256] = {0}, quoted = false, firm_comma = false, space_gap = false, tab_gap = false;
    bool spaces = false, tabs = false;
    char before = ',';
    for (const char *at = past_blanks(line.start, line.end, ' '); at < line.end; at++) {
        if (!quoted && (*at == ' ' || *at == '\t')) {
            spaces |= *at == ' ';
            tabs |= *at == '\t';
            continue;
        }
        if (!quoted) {
            seen[(uint8_t)*at] = true;
            if (*at == ',' || before == ',') {
                firm_comma |= spaces || tabs;
            } else {
                tab_gap |= tabs;
                space_gap |= spaces && !tabs;
            }
        }
        quoted ^= *at == '"';
        spaces = tabs = false;
        before = *at;
    }
    if (seen[';'] || seen['|'])
        return seen[';'] ? ';' : '|';
    if (seen[','] && !tab_gap && (firm_comma || !space_gap))
        return ',';
    return tab_gap && !space_gap ? '\t' : ' ';
}

static ka_slice trimmed(const char *start, const char *end)
{
    start = past_blanks(start, end, ' ');
    for (int back = 1; back <= 3 && back <= end - start && (uint8_t)(end[-1] - '!') >= 94; back++) {
        if (blank_length(end - back, end, ' ') == back) {
            end -= back;
            back = 0;
        }
    }
    return (ka_slice){start, end};
}

bool ka_cells_next(ka_cells *cells)
{
    char delimiter = cells->delimiter;
    const char *end = cells->rest.end, *start = past_blanks(cells->rest.start, end, delimiter);
    if (!cells->number) {
        /* Trimming once keeps a long run of delimiters from being scanned for each cell. */
        for (const char *before = NULL; end != before;) {
            before = end;
            end = trimmed(start, end).end;
            end -= end > start && end[-1] == delimiter;
            end -=
                end - start > 2 && end[-3] == delimiter && memcmp(end - 2, "\"\"", 2) == 0 ? 2 : 0;
        }
        cells->rest.end = end;
    }
    if (start == end)
        return false;
    const char *at = start;
    for (bool quoted = false; at < end; at++) {
        if (!quoted && (*at == delimiter || (delimiter == ' ' && *at == '\t')))
            break;
        quoted ^= *at == '"';
    }
    cells->rest.start = at + (at < end);
    cells->number++;
    ka_slice cell = trimmed(start, at);
    cells->quoted = cell.end - cell.start > 1 && *cell.start == '"' && cell.end[-1] == '"';
    cells->cell = cells->quoted ? trimmed(cell.start + 1, cell.end - 1) : cell;
    return true;
}
