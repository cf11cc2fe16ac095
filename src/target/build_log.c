#include "target/build_log.h"

#include "target/shim.h"

enum { LINE_SIZE = 1024, MOST_LINES = 24 };

/* Copies the next line and steps past it. False at the end. */
static bool next_line(const char **log, char line[LINE_SIZE])
{
    if (!**log)
        return false;
    size_t length = strcspn(*log, "\n");
    ka_format(line, LINE_SIZE, "%.*s", (int)ka_min((int64_t)length, LINE_SIZE), *log);
    *log += length + ((*log)[length] == '\n');
    return true;
}

static bool is_about_a_line(const char *line)
{
    return line[0] == '-' && line[1] == '-';
}

static bool is_real_for_integer(const char *line)
{
    static const char *const reals[] = {"float'", "double'", "_Float", "__bf16", "__fp16"};
    const char *target = strstr(line, " to '");
    if (!is_about_a_line(line) || !target || !strstr(line, "float-conversion]"))
        return false;
    for (int i = 0; i < KA_COUNT(reals); i++) {
        const char *real = strstr(target, reals[i]), *values = strstr(target, " changes value");
        if (real && (!values || real < values))
            return false;
    }
    return true;
}

bool ka_build_log_has_real_for_integer(const char *log)
{
    for (char line[LINE_SIZE]; next_line(&log, line);)
        if (is_real_for_integer(line))
            return true;
    return false;
}

static bool mentions_the_shim(const char *line)
{
    static const char *const marks[] = {
        "kassay-shim",         KA_SHIM_RUN,       KA_SHIM_WORKSPACE,
        "from <command-line>", "from <built-in>", "compilation terminated",
        "cc1: some warnings",  "collect2: error", "each undeclared identifier"};
    for (int i = 0; i < KA_COUNT(marks); i++)
        if (strstr(line, marks[i]))
            return true;
    return false;
}

/* Shows "--call:1:9: error: ..." with the user's text and a mark under the column. */
static void point_at(const ka_source *source, const char *line, ka_text *message)
{
    const char *option = line + 2;
    const char *text = strncmp(option, "setup:", 6) == 0        ? source->setup
                       : strncmp(option, "teardown:", 9) == 0   ? source->teardown
                       : strncmp(option, "prepare:", 8) == 0    ? source->prepare
                       : strncmp(option, "workspace:", 10) == 0 ? source->workspace
                                                                : source->line;
    const char *place = strstr(line, ":1:");
    if (!place || !text || strchr(text, '\n'))
        return;
    int column = (int)ka_strtod(place + 3, NULL);
    ka_text_printf(message, "    %s\n", text);
    if (column > 1 && column <= (int)strlen(text) + 1)
        ka_text_printf(message, "    %*s\n", column, "^");
}

static void list_names(const ka_source *source, const ka_problem *problem, const char *line,
                       ka_text *advice)
{
    char typed[KA_NAME_SIZE] = "";
    const char *quoted = strpbrk(line, "'\"");
    if (quoted && ++quoted)
        ka_name_read(&quoted, typed);
    ka_strings names = {0};
    ka_problem_names(problem, &names);
    ka_suggestion near = {.typed = typed};
    ka_text_printf(advice, "The line may use ");
    for (int i = 0; i < names.count; i++) {
        ka_text_printf(advice, "%s%s", i ? ", " : "", names.items[i]);
        ka_suggestion_offer(&near, names.items[i]);
    }
    ka_text_printf(advice, ", and whatever the source or an --include header declares%s%s",
                   source->workspace || strcmp(typed, "workspace") != 0
                       ? ""
                       : "; 'workspace' needs --workspace BYTES",
                   near.best ? ka_suggestion_hint(&near, "") : ".");
    ka_strings_free(&names);
}

static void advise(const ka_source *source, const ka_problem *problem, const char *line,
                   ka_text *advice)
{
    static const char no_half[] = "A line sees an f16 tensor as '_Float16 *'. On x86-64 that takes "
                                  "GCC 12, Clang 15 or a later one: name it with --cc.";
    static const struct {
        const char *sign, *advice;
        bool in_a_line;
    } known[] = {
        {"incompatible pointer", NULL, true},
        {"cannot convert", NULL, true},
        {"invalid conversion", NULL, true},
        {"no matching function", NULL, true},
        {"is incompatible with parameter", NULL, true},
        {"implicit declaration", "Check the name, or declare the function with --include HEADER.",
         true},
        {"undeclared function", "Check the name, or declare the function with --include HEADER.",
         true},
        {"int-conversion",
         "A pointer and a number have changed places: check the order of the arguments.", true},
        {"target specific option mismatch",
         "Enable the instruction set, as in --cflags '-mavx2 -mfma' or --cflags -march=native."},
        {"requires target feature",
         "Enable the instruction set, as in --cflags '-mavx2 -mfma' or --cflags -march=native."},
        {"undefined reference", "Name the file that defines it, or its library with --libs (and "
                                "-fopenmp in --cflags for OpenMP)."},
        {"_Float16 is not supported", no_half},
        {"'_Float16' is not supported", no_half},
        {"recompile with -fPIC",
         "Kernels are linked into a shared object, so objects and static libraries need -fPIC."},
    };
    if (is_real_for_integer(line))
        ka_text_add(advice, "A real number is passed where an integer is expected: check the order "
                            "of the arguments and --dtype, or write a cast.");
    for (int i = 0; i < KA_COUNT(known) && !advice->length; i++) {
        if (!strstr(line, known[i].sign) || (known[i].in_a_line && !is_about_a_line(line)))
            continue;
        if (known[i].advice)
            ka_text_add(advice, known[i].advice);
        else
            ka_text_printf(
                advice,
                "With --dtype %s a tensor is a '%s *'. If the kernel takes another type, "
                "pass --dtype; if it spells this one differently, write a cast.",
                ka_dtypes[problem->dtype].name, ka_dtypes[problem->dtype].c_type);
    }
    if (!advice->length && is_about_a_line(line) &&
        (strstr(line, "undeclared") || strstr(line, "not declared") ||
         strstr(line, "is undefined")))
        list_names(source, problem, line, advice);
}

/* "/cache/run-x/0.o:(.text+0x1f): undefined reference" is the user's from "undefined" on. */
static const char *without_scratch(const char *line, const char *scratch)
{
    const char *from = strstr(line, "undefined reference");
    if (from)
        return from;
    if (strstr(line, scratch) && strstr(line, ": in function"))
        return NULL;
    from = strstr(line, scratch);
    from = from ? strstr(from, ": ") : NULL;
    return from ? from + 2 : line;
}

ka_code ka_build_log_explain(const ka_source *source, const ka_problem *problem, const char *log,
                             const char *scratch, ka_error *error)
{
    ka_text message = {0}, advice = {0};
    bool in_a_line = false, in_a_warning = false, erred = false, unbalanced = false;
    int lines = 0;
    const char *rest = log;
    for (char line[LINE_SIZE]; lines < MOST_LINES && next_line(&rest, line);) {
        bool fatal = strstr(line, "error:") || is_real_for_integer(line);
        in_a_warning = !fatal && (strstr(line, "warning:") || strstr(line, "warning #") ||
                                  (in_a_warning && (line[0] == ' ' || strstr(line, "note:"))));
        const char *shown = without_scratch(line, scratch);
        /* An error in the shim may be the cause of all that follow. One that comes after another
         * is its effect. */
        bool in_the_shim = fatal && !erred && strncmp(line, "kassay-shim", 11) == 0;
        shown = in_the_shim ? strstr(line, "error:") : shown;
        unbalanced |= in_the_shim && strstr(line, "expected");
        erred |= fatal;
        if (!shown || in_a_warning || (!in_the_shim && mentions_the_shim(shown)) ||
            (is_about_a_line(line) && !fatal && !strstr(line, "note:")))
            continue;
        if (!strstr(ka_text_string(&message), shown) || line[0] == ' ')
            ka_text_printf(&message, "%s\n", shown);
        if (fatal && is_about_a_line(line) && !in_a_line)
            point_at(source, line, &message);
        in_a_line |= fatal && is_about_a_line(line);
        if (!advice.length)
            advise(source, problem, line, &advice);
        lines++;
    }
    if (!message.length)
        ka_text_printf(&message, "%.*s\n", *log ? (int)strcspn(log, "\n") : LINE_SIZE,
                       *log ? log : "the compiler said nothing");
    if (unbalanced && !advice.length)
        ka_text_add(&advice, "Check the line's brackets and quotes.");
    ka_error_set(error, KA_BUILD, "cannot build --%s '%.300s':\n%.3000s%s", source->line_flag,
                 source->line, ka_text_string(&message), ka_text_string(&advice));
    if (error && !advice.length)
        error->message[strlen(error->message) - 1] = '\0';
    ka_text_free(&message);
    ka_text_free(&advice);
    return KA_BUILD;
}

void ka_build_log_read_rule(const char *rule, ka_strings *paths)
{
    const char *at = strchr(rule, ':');
    for (at = at ? at + 1 : ""; *at;) {
        ka_text path = {0};
        for (; *at && !strchr(" \t\n", *at) && !(at[0] == '\\' && at[1] == '\n'); at++) {
            if ((at[0] == '\\' && at[1] && strchr(" \t#", at[1])) || (at[0] == '$' && at[1] == '$'))
                at++;
            ka_text_add_bytes(&path, at, 1);
        }
        if (path.length)
            ka_strings_add(paths, path.data);
        paths->failed |= path.failed;
        ka_text_free(&path);
        at += *at != '\0';
    }
}
