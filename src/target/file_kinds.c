#include "target/file_kinds.h"

#include "base/file.h"

#include <string.h>

static const ka_file_kind kinds[] = {
    {"c ", KA_C},           {"cc cpp cxx c++ C ", KA_CXX},
    {"cu ", KA_CUDA},       {"cuh ", KA_CUDA, true},
    {"h inc ", KA_C, true}, {"hh hpp hxx ", KA_CXX, true},
    {"S s ", KA_GAS},       {"asm nasm ", KA_NASM},
    {"o a so ", KA_LINKED},
};

bool ka_file_is_shared_library(const char *path)
{
    return strstr(ka_path_name(path), ".so.") || ka_path_is_among(path, "so ");
}

const ka_file_kind *ka_file_kind_of(const char *path)
{
    const char *name = ka_file_is_shared_library(path) ? "lib.so" : path;
    for (int i = 0; i < KA_COUNT(kinds); i++)
        if (ka_path_is_among(name, kinds[i].extensions))
            return &kinds[i];
    return NULL;
}

bool ka_file_is_in(const char *path, ka_language language)
{
    const ka_file_kind *kind = ka_file_kind_of(path);
    return kind && kind->language == language;
}

bool ka_file_is_includable(const char *path)
{
    const ka_file_kind *kind = ka_file_kind_of(path);
    return kind && !kind->header && kind->language >= KA_C && kind->language <= KA_CUDA;
}
