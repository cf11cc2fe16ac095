/* An object file or a library, as a user may name one. */
#include "target/elf.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ka_elf elf;
    ka_elf_view(&elf, data, size);
    for (size_t i = 0; i <= elf.header.e_shnum; i++) {
        Elf64_Shdr section = ka_elf_section(&elf, i);
        Elf64_Sym symbol;
        if (section.sh_offset + section.sh_size > size)
            abort();
        for (size_t k = 0; ka_elf_entry(&elf, &section, k, &symbol, sizeof symbol); k++)
            if (strlen(ka_elf_string(&elf, section.sh_link, symbol.st_name)) > size)
                abort();
    }
    return 0;
}
