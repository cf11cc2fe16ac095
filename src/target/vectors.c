#include "target/vectors.h"

#include "target/elf.h"
#include "target/loaded.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

void ka_vectors_begin(void)
{
    const char *asked = getenv(KA_VECTOR_BITS_VARIABLE);
    int64_t bits;
    if (asked && ka_parse_int(asked, &bits))
        prctl(PR_SVE_SET_VL, (unsigned long)bits / 8, 0UL, 0UL, 0UL);
}

/* No SVE code does without a predicate, and PTRUE and WHILE make those. */
static bool makes_predicates(const char *path)
{
    ka_elf elf;
    bool found = false;
    ka_elf_open(&elf, path);
    for (size_t i = 0; i < elf.header.e_shnum; i++) {
        Elf64_Shdr section = ka_elf_section(&elf, i);
        uint32_t word;
        for (size_t k = 0; !found && section.sh_flags & SHF_EXECINSTR &&
                           ka_elf_entry(&elf, &section, k, &word, sizeof word);
             k++)
            found = (word & 0xff3efc10) == 0x2518e000 || (word & 0xff20e000) == 0x25200000;
    }
    ka_elf_close(&elf);
    return found;
}

int ka_vectors_in_use(void)
{
    int length = prctl(PR_SVE_GET_VL, 0UL, 0UL, 0UL, 0UL);
    ka_strings paths = {0};
    bool used = false;
    if (length > 0)
        ka_loaded_list(&paths);
    /* The C library has an SVE memcpy, whatever the kernel is. */
    for (int i = 0; i < paths.count && !used; i++)
        used = !strstr(paths.items[i], "/libc.so") && !strstr(paths.items[i], "/ld-") &&
               makes_predicates(paths.items[i]);
    ka_strings_free(&paths);
    return used ? 8 * (length & PR_SVE_VL_LEN_MASK) : 0;
}
