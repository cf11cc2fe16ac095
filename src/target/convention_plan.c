/* Chooses the functions to watch: those that compiled code takes from an assembly source, and those
 * that the line calls in the user's other code. Calls from one piece of assembly to another often
 * have conventions of their own, and are left alone. */
#include "base/file.h"
#include "target/convention.h"
#include "target/elf.h"
#include "target/target.h"

#include <string.h>

/* What may be arguments on the stack, where the line does not show how many there are. */
enum { UNKNOWN_OWN_BYTES = KA_WATCH_STACK_BYTES / 2 };
/* On AArch64, this marks a function of vectors, which must preserve more than the glue does. */
enum { VARIANT_CONVENTION = 0x80 };

typedef struct survey {
    ka_strings called, mentioned;    /* by compiled code, and defined elsewhere */
    ka_strings assembled, functions; /* code that assembly defines; the part typed as functions */
    ka_strings variant;
    int machine;
} survey;

static void add_once(ka_strings *names, const char *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    if (*name && !name[strspn(name, plain)] && !ka_strings_contain(names, name))
        ka_strings_add(names, name);
}

static bool is_compiled(const ka_elf *elf)
{
    bool found = false;
    for (size_t i = 0; i < elf->header.e_shnum; i++) {
        Elf64_Shdr section = ka_elf_section(elf, i);
        const char *text = elf->bytes + section.sh_offset;
        if (strcmp(ka_elf_string(elf, elf->header.e_shstrndx, section.sh_name), ".comment") == 0)
            found |= memmem(text, section.sh_size, "GCC", 3) ||
                     memmem(text, section.sh_size, "clang", 5);
    }
    return found;
}

static void read_symbols(survey *s, const ka_elf *elf, const Elf64_Shdr *table, bool compiled)
{
    Elf64_Sym symbol;
    for (size_t i = 0; ka_elf_entry(elf, table, i, &symbol, sizeof symbol); i++) {
        const char *name = ka_elf_string(elf, table->sh_link, symbol.st_name);
        if (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL)
            continue;
        if (s->machine == EM_AARCH64 && symbol.st_other & VARIANT_CONVENTION)
            add_once(&s->variant, name);
        if (compiled && symbol.st_shndx == SHN_UNDEF)
            add_once(&s->mentioned, name);
        if (compiled || !(ka_elf_section(elf, symbol.st_shndx).sh_flags & SHF_EXECINSTR))
            continue;
        add_once(&s->assembled, name);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
            add_once(&s->functions, name);
    }
}

/* Only a call shows that a name without a type is a function, and not a table or a pointer. */
static void read_calls(survey *s, const ka_elf *elf, const Elf64_Shdr *table)
{
    Elf64_Shdr symbols = ka_elf_section(elf, table->sh_link);
    Elf64_Rela place;
    Elf64_Sym symbol;
    for (size_t i = 0; ka_elf_entry(elf, table, i, &place, sizeof place); i++) {
        uint64_t type = ELF64_R_TYPE(place.r_info);
        bool calls = s->machine == EM_X86_64 ? type == R_X86_64_PLT32
                                             : type == R_AARCH64_CALL26 || type == R_AARCH64_JUMP26;
        if (calls &&
            ka_elf_entry(elf, &symbols, ELF64_R_SYM(place.r_info), &symbol, sizeof symbol) &&
            symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL)
            add_once(&s->called, ka_elf_string(elf, symbols.sh_link, symbol.st_name));
    }
}

static void read_object(survey *s, const char *path)
{
    ka_elf elf;
    ka_elf_open(&elf, path);
    int machine = elf.header.e_machine;
    bool known = machine == EM_X86_64 || machine == EM_AARCH64, compiled = is_compiled(&elf);
    s->machine = known ? machine : s->machine;
    for (size_t i = 0; known && i < elf.header.e_shnum; i++) {
        Elf64_Shdr section = ka_elf_section(&elf, i);
        if (section.sh_type == SHT_SYMTAB)
            read_symbols(s, &elf, &section, compiled);
        if (section.sh_type == SHT_RELA && compiled)
            read_calls(s, &elf, &section);
    }
    ka_elf_close(&elf);
}

/* The most arguments that the line gives the function; -1 if that is not plain to see. A word in
 * capitals may be a macro for several, but kassay's sizes are seldom longer than two letters. */
static int count_arguments(const char *line, const char *name)
{
    int most = -1;
    for (const char *at = line; (at = strstr(at, name));) {
        at += strlen(name);
        at += strspn(at, " \t\n");
        if (*at != '(')
            continue;
        int count = 1;
        for (int depth = 1; depth && *++at;) {
            if (strspn(at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") > 2 || *at == '"')
                return -1;
            depth += (*at == '(') - (*at == ')');
            count += depth == 1 && *at == ',';
        }
        most = count > most ? count : most;
    }
    return most;
}

static int own_bytes(const survey *s, const char *line, const char *name)
{
    int in_registers = s->machine == EM_X86_64 ? 6 : 8;
    /* Compiled code may take a struct by value. */
    int count = ka_strings_contain(&s->assembled, name) ? count_arguments(line, name) : -1;
    return count < 0 ? UNKNOWN_OWN_BYTES
                     : (int)ka_min(8 * ka_max(count - in_registers, 0), UNKNOWN_OWN_BYTES);
}

void ka_convention_plan(const ka_source *source, const ka_strings *objects, ka_text *glue,
                        ka_strings *flags)
{
    survey s = {0};
    ka_strings named = {0};
    bool has_more = objects->count > 1 || source->libs;
    for (int i = 0; i < objects->count; i++)
        read_object(&s, objects->items[i]);
    for (int i = 0; i < source->files.count; i++) {
        const char *path = source->files.items[i];
        has_more |= ka_path_is_among(path, "o a so ") || strstr(path, ".so.");
        if (ka_path_is_among(path, "o "))
            read_object(&s, path);
    }
    if (has_more)
        ka_line_scan(source->line, NULL, &named);
    for (int i = 0; i < s.mentioned.count; i++) {
        const char *name = s.mentioned.items[i];
        bool wanted = ka_strings_contain(&s.called, name) &&
                      (ka_strings_contain(&s.assembled, name) || ka_strings_contain(&named, name));
        if (!(wanted || ka_strings_contain(&s.functions, name)) ||
            ka_strings_contain(&s.variant, name))
            continue;
        ka_text_printf(glue, "%swatch %s, %d\n",
                       glue->length ? "" : "#include \"convention_glue.S\"\n", name,
                       own_bytes(&s, source->line, name));
        ka_strings_printf(flags, "-Wl,--wrap=%s", name);
    }
    ka_strings *lists[] = {&s.called, &s.mentioned, &s.assembled, &s.functions, &s.variant, &named};
    for (int i = 0; i < KA_COUNT(lists); i++) {
        glue->failed |= lists[i]->failed;
        ka_strings_free(lists[i]);
    }
}
