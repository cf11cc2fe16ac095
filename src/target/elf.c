#include "target/elf.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool holds(const ka_elf *elf, uint64_t offset, uint64_t bytes)
{
    return offset <= elf->size && bytes <= elf->size - offset;
}

bool ka_elf_view(ka_elf *elf, const void *bytes, size_t size)
{
    Elf64_Ehdr header = {0};
    *elf = (ka_elf){bytes, size};
    if (size >= sizeof header)
        memcpy(&header, bytes, sizeof header);
    bool sound = memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
                 header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB &&
                 holds(elf, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    if (sound)
        elf->header = header;
    return sound;
}

bool ka_elf_open(ka_elf *elf, const char *path)
{
    struct stat about;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    void *bytes = file >= 0 && fstat(file, &about) == 0
                      ? mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                      : MAP_FAILED;
    if (file >= 0)
        close(file);
    *elf = (ka_elf){0};
    return bytes != MAP_FAILED && ka_elf_view(elf, bytes, (size_t)about.st_size);
}

void ka_elf_close(ka_elf *elf)
{
    if (elf->bytes)
        munmap((void *)elf->bytes, elf->size);
    *elf = (ka_elf){0};
}

Elf64_Shdr ka_elf_section(const ka_elf *elf, size_t index)
{
    Elf64_Shdr section = {0};
    if (index < elf->header.e_shnum)
        memcpy(&section, elf->bytes + elf->header.e_shoff + index * sizeof section, sizeof section);
    bool stored = section.sh_type != SHT_NOBITS && holds(elf, section.sh_offset, section.sh_size);
    return stored ? section : (Elf64_Shdr){0};
}

bool ka_elf_entry(const ka_elf *elf, const Elf64_Shdr *table, size_t index, void *entry,
                  size_t size)
{
    if (index >= table->sh_size / size)
        return false;
    memcpy(entry, elf->bytes + table->sh_offset + index * size, size);
    return true;
}

const char *ka_elf_string(const ka_elf *elf, size_t section, size_t offset)
{
    Elf64_Shdr strings = ka_elf_section(elf, section);
    if (offset >= strings.sh_size)
        return "";
    const char *start = elf->bytes + strings.sh_offset + offset;
    return memchr(start, 0, strings.sh_size - offset) ? start : "";
}
