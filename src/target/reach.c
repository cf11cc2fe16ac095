/* Sections are numbered in the order in which the walk meets them, and a reference counts by its
 * target's number. So neither a name nor a place in the file enters the digest. */
#include "target/reach.h"

#include "target/elf.h"

#include <stdlib.h>
#include <string.h>

typedef struct section {
    Elf64_Shdr header;
    int relocations; /* the section that holds them, or 0 */
    int number;      /* from 1; 0 until it is reached */
} section;

typedef struct walk {
    ka_elf elf;
    section *sections;
    int count, symbols;
    int *queue, reached;
    ka_digest digest;
} walk;

static const char *bytes_of(const walk *w, int index)
{
    return w->elf.bytes + w->sections[index].header.sh_offset;
}

static const char *name_of(const walk *w, const Elf64_Sym *symbol)
{
    return ka_elf_string(&w->elf, w->sections[w->symbols].header.sh_link, symbol->st_name);
}

static bool read_symbol(const walk *w, uint64_t index, Elf64_Sym *symbol)
{
    return ka_elf_entry(&w->elf, &w->sections[w->symbols].header, index, symbol, sizeof *symbol);
}

static void add_number(walk *w, uint64_t number)
{
    ka_digest_add(&w->digest, &number, sizeof number);
}

static void add_section(walk *w, int index)
{
    if (!w->sections[index].number) {
        w->queue[w->reached++] = index;
        w->sections[index].number = w->reached;
    }
    add_number(w, (uint64_t)w->sections[index].number);
}

/* All of a file's functions share its pools of constants and strings. The linker may move each
 * entry of those, so a reference leads to one entry alone. */
static bool add_constant(walk *w, const Elf64_Sym *symbol, int64_t addend)
{
    const section *pool = &w->sections[symbol->st_shndx];
    const Elf64_Shdr *header = &pool->header;
    bool by_section = ELF64_ST_TYPE(symbol->st_info) == STT_SECTION;
    bool strings = header->sh_flags & SHF_STRINGS;
    uint64_t at = by_section ? (uint64_t)addend : symbol->st_value;
    if (!(header->sh_flags & SHF_MERGE) || header->sh_type != SHT_PROGBITS || pool->relocations ||
        at >= header->sh_size || !header->sh_entsize || (strings && header->sh_entsize > 1))
        return false;
    const char *bytes = bytes_of(w, symbol->st_shndx);
    uint64_t within = at % header->sh_entsize, rest = header->sh_size - (at - within);
    uint64_t size = strings ? strnlen(bytes + at, rest) : header->sh_entsize;
    size = symbol->st_size > size ? symbol->st_size : size;
    size = size > rest ? rest : size;
    ka_digest_add_string(&w->digest, "constant");
    add_number(w, within + (by_section ? 0 : (uint64_t)addend));
    add_number(w, size);
    ka_digest_add(&w->digest, bytes + at - within, size);
    return true;
}

static bool add_target(walk *w, const Elf64_Sym *symbol, int64_t addend)
{
    bool placed = symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE;
    if (symbol->st_shndx == SHN_XINDEX || (placed && symbol->st_shndx >= w->count))
        return false;
    if (placed && add_constant(w, symbol, addend))
        return true;
    ka_digest_add_string(&w->digest, placed ? "section" : "name");
    if (placed)
        add_section(w, symbol->st_shndx);
    else
        ka_digest_add_string(&w->digest, name_of(w, symbol));
    add_number(w, ELF64_ST_TYPE(symbol->st_info));
    add_number(w, symbol->st_value);
    add_number(w, (uint64_t)addend);
    return true;
}

static bool visit(walk *w, int index)
{
    const Elf64_Shdr *header = &w->sections[index].header;
    add_number(w, header->sh_type);
    add_number(w, header->sh_flags & (SHF_WRITE | SHF_EXECINSTR | SHF_TLS));
    add_number(w, header->sh_addralign);
    add_number(w, header->sh_size);
    if (header->sh_type != SHT_NOBITS)
        ka_digest_add(&w->digest, bytes_of(w, index), header->sh_size);
    int table = w->sections[index].relocations;
    uint64_t count = table ? w->sections[table].header.sh_size / sizeof(Elf64_Rela) : 0;
    add_number(w, count);
    for (uint64_t i = 0; i < count; i++) {
        Elf64_Rela relocation;
        Elf64_Sym symbol;
        memcpy(&relocation, bytes_of(w, table) + i * sizeof relocation, sizeof relocation);
        add_number(w, relocation.r_offset);
        add_number(w, ELF64_R_TYPE(relocation.r_info));
        if (!read_symbol(w, ELF64_R_SYM(relocation.r_info), &symbol) ||
            !add_target(w, &symbol, relocation.r_addend))
            return false;
    }
    return true;
}

/* These run, or are found through __start_NAME, with no reference to them. */
static bool is_implicit(const Elf64_Shdr *header, const char *name)
{
    static const char *const starts[] = {".init", ".fini", ".preinit", ".ctors", ".dtors"};
    bool found = *name != '.';
    for (int i = 0; i < KA_COUNT(starts); i++)
        found |= strncmp(name, starts[i], strlen(starts[i])) == 0;
    return found && header->sh_flags & SHF_ALLOC;
}

/* ka_elf_section() would pass over a damaged section, and give a variable of zeros no size. */
static bool read_sections(walk *w)
{
    const char *table = w->elf.bytes + w->elf.header.e_shoff;
    size_t size = w->elf.size;
    for (int i = 0; i < w->count; i++) {
        Elf64_Shdr *header = &w->sections[i].header;
        memcpy(header, table + (size_t)i * sizeof *header, sizeof *header);
        if (header->sh_type == SHT_REL ||
            (header->sh_type != SHT_NOBITS &&
             (header->sh_offset > size || header->sh_size > size - header->sh_offset)))
            return false;
        if (header->sh_type == SHT_SYMTAB)
            w->symbols = i;
        if (header->sh_type != SHT_RELA)
            continue;
        if (header->sh_info >= (uint32_t)w->count || w->sections[header->sh_info].relocations)
            return false;
        w->sections[header->sh_info].relocations = i;
    }
    return w->symbols;
}

static bool add_root(walk *w, const char *name)
{
    Elf64_Sym symbol;
    ka_digest_add_string(&w->digest, name);
    for (uint64_t i = 0; read_symbol(w, i, &symbol); i++)
        if (symbol.st_shndx != SHN_UNDEF && strcmp(name_of(w, &symbol), name) == 0)
            return add_target(w, &symbol, 0);
    return false;
}

static bool walk_from(walk *w, const char *const *roots)
{
    if (!add_root(w, *roots))
        return false;
    while (*++roots)
        add_root(w, *roots);
    for (int i = 0; i < w->count; i++) {
        const Elf64_Shdr *header = &w->sections[i].header;
        if (is_implicit(header, ka_elf_string(&w->elf, w->elf.header.e_shstrndx, header->sh_name)))
            add_section(w, i);
    }
    for (int next = 0; next < w->reached; next++)
        if (!visit(w, w->queue[next]))
            return false;
    return true;
}

bool ka_reach_digest(const char *object, size_t size, const char *const *roots,
                     char hex[KA_DIGEST_SIZE])
{
    walk w = {0};
    if (!ka_elf_view(&w.elf, object, size) || w.elf.header.e_type != ET_REL ||
        !w.elf.header.e_shnum)
        return false;
    w.count = w.elf.header.e_shnum;
    w.sections = calloc((size_t)w.count, sizeof *w.sections);
    w.queue = calloc((size_t)w.count, sizeof *w.queue);
    ka_digest_start(&w.digest);
    bool followed = w.sections && w.queue && read_sections(&w) && walk_from(&w, roots);
    ka_digest_finish(&w.digest, hex);
    free(w.sections);
    free(w.queue);
    return followed;
}
