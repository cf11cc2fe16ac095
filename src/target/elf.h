/** Reads the sections and symbols of a 64-bit, little-endian ELF file, which may be damaged. */
#ifndef KA_TARGET_ELF_H
#define KA_TARGET_ELF_H

#include "base/common.h"

#include <elf.h>

typedef struct ka_elf {
    const char *bytes;
    size_t size;
    Elf64_Ehdr header;
} ka_elf;

/** Both are false, and leave a file with no sections, for anything else. The first borrows. */
bool ka_elf_view(ka_elf *elf, const void *bytes, size_t size);
bool ka_elf_open(ka_elf *elf, const char *path);
/** Only for a file that was opened. */
void ka_elf_close(ka_elf *elf);

/** One of no size if there is no such section, or if its contents are not in the file. */
Elf64_Shdr ka_elf_section(const ka_elf *elf, size_t index);
/** Copies one entry of a section that is a table. False past its end. */
bool ka_elf_entry(const ka_elf *elf, const Elf64_Shdr *table, size_t index, void *entry,
                  size_t size);
/** A string of the section with that index; "" if there is none. */
const char *ka_elf_string(const ka_elf *elf, size_t section, size_t offset);

#endif
