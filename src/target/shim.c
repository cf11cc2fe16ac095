#include "target/shim.h"

#include "target/callees.h"

typedef struct writer {
    const ka_source *source;
    const ka_problem *problem;
    const char *const *element_types;
    ka_strings named;
    ka_text *out;
} writer;

/* The user's flags may turn any warning into an error, and none should be about the shim. What gcc
 * accepts in a call although it is surely a mistake becomes an error; a real passed for an integer
 * shares its warning with harmless narrowing, so the build looks for it in the compiler's output.
 */
static const char prologue[] =
    "#include <stddef.h>\n"
    "#include <stdint.h>\n"
    "#pragma GCC diagnostic ignored \"-Wpragmas\"\n"
    "#pragma GCC diagnostic ignored \"-Wunknown-warning-option\"\n"
    "#pragma GCC diagnostic ignored \"-Wshadow\"\n"
    "#pragma GCC diagnostic ignored \"-Wconversion\"\n"
    "#pragma GCC diagnostic ignored \"-Wsign-conversion\"\n"
    "#pragma GCC diagnostic ignored \"-Wpedantic\"\n"
    "#pragma GCC diagnostic ignored \"-Wold-style-cast\"\n"
    "#pragma GCC diagnostic ignored \"-Wmissing-prototypes\"\n"
    "#pragma GCC diagnostic ignored \"-Wmissing-declarations\"\n"
    "#pragma GCC diagnostic ignored \"-Wunused-variable\"\n"
    "#pragma GCC diagnostic ignored \"-Wunused-parameter\"\n"
    "#pragma GCC diagnostic ignored \"-Wunused-but-set-variable\"\n"
    "#pragma GCC diagnostic warning \"-Wfloat-conversion\"\n"
    "#ifdef __cplusplus\n"
    "#define KASSAY_EXPORT extern \"C\" __attribute__((visibility(\"default\")))\n"
    "#else\n"
    "#pragma GCC diagnostic error \"-Wincompatible-pointer-types\"\n"
    "#pragma GCC diagnostic error \"-Wimplicit-function-declaration\"\n"
    "#pragma GCC diagnostic error \"-Wint-conversion\"\n"
    "#define KASSAY_EXPORT __attribute__((visibility(\"default\")))\n"
    "#endif\n"
    "#define KASSAY_QUOTE(kassay_words) #kassay_words\n"
    "#define KASSAY_TEXT(kassay_macro) KASSAY_QUOTE((kassay_macro))\n"
    "struct kassay_frame {\n"
    "    int (*kassay_next)(struct kassay_frame *);\n"
    "    const int64_t *kassay_dims, *kassay_strides;\n"
    "    const double *kassay_attrs;\n"
    "    void *const *kassay_pointers;\n"
    "    int64_t kassay_count, kassay_variant;\n"
    "};\n";

void ka_shim_names(const ka_source *source, ka_strings *names)
{
    const char *lines[] = {source->line, source->setup, source->teardown, source->workspace,
                           source->prepare};
    for (int i = 0; i < KA_COUNT(lines); i++)
        ka_line_scan(lines[i], names, NULL);
}

void ka_shim_callees(const ka_source *source, ka_strings *called)
{
    const char *lines[] = {source->line, source->setup, source->teardown, source->workspace,
                           source->prepare};
    for (int i = 0; i < KA_COUNT(lines); i++)
        ka_callees_of_line(lines[i], called);
}

static bool is_named(const writer *w, const char *name)
{
    return ka_strings_contain(&w->named, name);
}

/* A macro for a size that kassay is free to choose usually means that the kernel has it built in.
 */
static bool deserves_warning(const writer *w, const char *name)
{
    const ka_problem *problem = w->problem;
    int dim = ka_signature_dim(&problem->signature, name), attr = ka_op_attr(problem->op, name);
    if (dim >= 0)
        return !problem->dims[dim].sizes.stated &&
               (is_named(w, name) || !problem->dims[dim].rule.batch);
    return is_named(w, name) && (attr < 0 || problem->attrs[attr].varies);
}

static void write_macro_guards(const writer *w, const char *note)
{
    ka_strings names = {0};
    ka_problem_names(w->problem, &names);
    ka_text_add(w->out, "KASSAY_EXPORT const char " KA_SHIM_NOTE "[] = \"");
    for (; *note; note++)
        ka_text_printf(w->out, "\\%03o", (unsigned char)*note);
    ka_text_add(w->out, "\"\n");
    for (int i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        ka_text_printf(w->out, "#ifdef %s\n", name);
        if (deserves_warning(w, name))
            ka_text_printf(
                w->out,
                "\"the source defines the macro %s as \" KASSAY_TEXT(%s) \", which hides "
                "kassay's %s; if the kernel is built for that value, pin it with --set "
                "%s=VALUE\\n\"\n",
                name, name, name, name);
        if (is_named(w, name))
            ka_text_printf(w->out, "#undef %s\n", name);
        ka_text_add(w->out, "#endif\n");
    }
    ka_text_add(w->out, ";\n");
    w->out->failed |= names.failed;
    ka_strings_free(&names);
}

static void write_scalars(const writer *w)
{
    const ka_problem *problem = w->problem;
    const ka_signature *signature = &problem->signature;
    for (int i = 0; i < signature->dim_count; i++)
        if (is_named(w, signature->dims[i]))
            ka_text_printf(w->out, "int64_t %s = kassay_f->kassay_dims[%d];\n", signature->dims[i],
                           i);
    for (int i = 0; i < problem->attr_count; i++) {
        const ka_attr *attr = &problem->op->attrs[i];
        const char *real = problem->dtype == KA_F64 ? "double" : "float";
        const char *type = attr->kind == KA_ATTR_FLAG   ? "int"
                           : attr->kind == KA_ATTR_REAL ? real
                                                        : "int64_t";
        if (is_named(w, attr->name))
            ka_text_printf(w->out, "%s %s = (%s)kassay_f->kassay_attrs[%d];\n", type, attr->name,
                           type, i);
    }
    for (int i = 0; i < signature->tensor_count; i++) {
        char stride[KA_NAME_SIZE + 8];
        ka_format(stride, sizeof stride, "%s_stride", signature->tensors[i].name);
        if (signature->tensors[i].rank >= 2 && is_named(w, stride))
            ka_text_printf(w->out, "int64_t %s = kassay_f->kassay_strides[%d];\n", stride, i);
    }
    if (is_named(w, "ka_variant"))
        ka_text_add(w->out, "int64_t ka_variant = kassay_f->kassay_variant;\n");
}

static void write_pointer(const writer *w, bool declare, const char *type, const char *name,
                          int index)
{
    if (is_named(w, name))
        ka_text_printf(w->out, "%s%s%s = (%s *)kassay_f->kassay_pointers[kassay_i * %d + %d];\n",
                       declare ? type : "", declare ? " *" : "", name, type, KA_MAX_BUFFERS, index);
}

static void write_pointers(const writer *w, bool declare)
{
    for (int i = 0; i < w->problem->signature.tensor_count; i++) {
        ka_dtype dtype = w->problem->tensors[i].dtype;
        const char *type = w->element_types && w->element_types[dtype] ? w->element_types[dtype]
                                                                       : ka_dtypes[dtype].c_type;
        write_pointer(w, declare, type, w->problem->signature.tensors[i].name, i);
    }
    if (w->source->workspace)
        write_pointer(w, declare, "void", "workspace", KA_WORKSPACE);
}

/* `closing` still counts as part of the line, so that an unfinished line is blamed on itself. */
static void write_line(const writer *w, const char *option, const char *line, const char *closing)
{
    if (line)
        ka_text_printf(w->out, "#line 1 \"--%s\"\n%s\n#line 1\n%s\n#line 1 \"kassay-shim\"\n",
                       option, line, closing);
}

static void write_preparing(const writer *w)
{
    ka_text_printf(w->out,
                   "int kassay_step;\nwhile ((kassay_step = kassay_f->kassay_next(kassay_f)))\n"
                   "if (kassay_step == %d) {\nkassay_i = 0;\n",
                   KA_STEP_PREPARE);
    write_pointers(w, false);
    ka_text_add(w->out, "{\n");
    write_line(w, "prepare", w->source->prepare, ";}");
    ka_text_add(w->out, "} else\n");
}

void ka_shim_write(const ka_source *source, const ka_problem *problem,
                   const char *const element_types[KA_DTYPE_COUNT], const char *note, ka_text *shim)
{
    writer w = {source, problem, element_types, .out = shim};
    ka_shim_names(source, &w.named);
    ka_text_add(shim, "#line 1 \"kassay-shim\"\n");
    ka_text_add(shim, prologue);
    write_macro_guards(&w, note);
    if (source->setup)
        ka_text_add(shim, "KASSAY_EXPORT const char " KA_SHIM_HAS_SETUP "[] = \"\";\n");
    if (source->prepare)
        ka_text_printf(shim, "KASSAY_EXPORT const unsigned " KA_SHIM_PREPARED " = %uu;\n",
                       ka_line_tensors(source->prepare, problem));
    if (source->workspace) {
        ka_text_add(shim, "KASSAY_EXPORT int64_t " KA_SHIM_WORKSPACE
                          "(struct kassay_frame *kassay_f) {\n");
        write_scalars(&w);
        ka_text_add(shim, "return (int64_t)(\n");
        write_line(&w, "workspace", source->workspace, ");");
        ka_text_add(shim, "}\n");
    }
    ka_text_add(shim, "KASSAY_EXPORT void " KA_SHIM_RUN "(struct kassay_frame *kassay_f) {\n"
                      "int64_t kassay_i = 0;\n");
    write_scalars(&w);
    write_pointers(&w, true);
    write_line(&w, "setup", source->setup, ";");
    if (source->prepare)
        write_preparing(&w);
    else
        ka_text_add(shim, "while (kassay_f->kassay_next(kassay_f))\n");
    ka_text_add(shim, "for (kassay_i = 0; kassay_i < kassay_f->kassay_count; kassay_i++) {\n");
    write_pointers(&w, false);
    ka_text_add(shim, "{\n");
    write_line(&w, source->line_flag, source->line, ";}");
    ka_text_add(shim, "}\n");
    write_line(&w, "teardown", source->teardown, ";");
    ka_text_add(shim, "}\n");
    shim->failed |= w.named.failed;
    ka_strings_free(&w.named);
}
