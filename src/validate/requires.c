#include "validate/requires.h"

#include "base/file.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { NAME_SIZE = 64, CPUINFO_LIMIT_BYTES = 16 << 20 };

/* As /proc/cpuinfo has them, less the punctuation. The list only tells a feature that is missing
 * from one that is misspelt: any other of the processor's counts too. */
static const char known[] =
    "x8664 sse sse2 pni ssse3 sse41 sse42 sse4a popcnt abm bmi1 bmi2 adx aes vaes gfni shani "
    "pclmulqdq vpclmulqdq f16c fma fma4 xop avx avx2 avxvnni avxvnniint8 avxvnniint16 avxifma "
    "avxneconvert avx512f avx512cd avx512dq avx512bw avx512vl avx512er avx512pf avx512ifma "
    "avx512vbmi avx512vbmi2 avx512vnni avx512bitalg avx512vpopcntdq avx512bf16 avx512fp16 "
    "avx512vp2intersect amxtile amxint8 amxbf16 amxfp16 aarch64 asimd fphp asimdhp asimddp "
    "asimdfhm asimdrdm fcma crc32 sha1 sha2 sha3 sha512 pmull atomics bf16 i8mm sve sve2 sve2p1 "
    "svebf16 svei8mm svef32mm svef64mm svebitperm sme sme2 sme2p1 ";

/* The compilers' names, where they differ. */
static const char *const aliases[][2] = {
    {"sse3", "pni"},         {"lzcnt", "abm"},    {"bmi", "bmi1"},         {"sha", "shani"},
    {"pclmul", "pclmulqdq"}, {"amd64", "x8664"},  {"arm64", "aarch64"},    {"neon", "asimd"},
    {"dotprod", "asimddp"},  {"fp16", "asimdhp"}, {"fp16fml", "asimdfhm"}, {"rdma", "asimdrdm"},
    {"crc", "crc32"},        {"lse", "atomics"},
};

static void simplify(const char *name, size_t length, char plain[NAME_SIZE])
{
    int count = 0;
    for (size_t i = 0; i < length && count < NAME_SIZE - 1; i++)
        if (!strchr("._-", name[i]))
            plain[count++] = (char)tolower((unsigned char)name[i]);
    plain[count] = '\0';
}

static void add_names(ka_strings *names, const char *line)
{
    for (size_t length; (length = strcspn(line += strspn(line, " \t"), " \t\n")); line += length) {
        char plain[NAME_SIZE];
        simplify(line, length, plain);
        ka_strings_add(names, plain);
    }
}

static void read_features(ka_strings *features)
{
    static const char *const headings[] = {"\nflags", "\nFeatures"};
    struct utsname system;
    ka_text text = {0};
    add_names(features, uname(&system) == 0 ? system.machine : "unknown");
    ka_file_read("/proc/cpuinfo", CPUINFO_LIMIT_BYTES, &text, NULL);
    for (int i = 0; i < KA_COUNT(headings); i++) {
        const char *line = strstr(ka_text_string(&text), headings[i]);
        if (line && strchr(line, ':'))
            add_names(features, strchr(line, ':') + 1);
    }
    ka_text_free(&text);
}

static bool is_program(const char *name)
{
    const char *folders = strchr(name, '/') ? NULL : getenv("PATH");
    for (size_t length; folders && *folders; folders += length + (folders[length] == ':')) {
        char path[PATH_MAX];
        length = strcspn(folders, ":");
        ka_format(path, sizeof path, "%.*s/%s", (int)length, folders, name);
        if (access(path, X_OK) == 0)
            return true;
    }
    return strchr(name, '/') && access(name, X_OK) == 0;
}

ka_code ka_requirement_check(const char *name, ka_strings *features, ka_text *lacking,
                             ka_error *error)
{
    char plain[NAME_SIZE];
    simplify(name, strlen(name), plain);
    const char *feature = plain;
    ka_suggestion near = {.typed = plain};
    for (int i = 0; i < KA_COUNT(aliases); i++)
        feature = strcmp(plain, aliases[i][0]) == 0 ? aliases[i][1] : feature;
    if (!features->count)
        read_features(features);
    if (ka_strings_contain(features, feature))
        return KA_OK;

    ka_strings names = {0};
    add_names(&names, known);
    for (int i = 0; i < names.count; i++)
        ka_suggestion_offer(&near, names.items[i]);
    for (int i = 0; i < KA_COUNT(aliases); i++)
        ka_suggestion_offer(&near, aliases[i][0]);
    ka_code code = KA_OK;
    bool is_feature = ka_strings_contain(&names, feature), met = !is_feature && is_program(name);
    if (!met && !is_feature && near.best)
        code = ka_fail(error, KA_INVALID, "'%.100s' is no feature of a processor%s", name,
                       ka_suggestion_hint(&near, ""));
    else if (!met && !lacking->length)
        ka_text_printf(lacking, "it requires %.100s, which %s", name,
                       is_feature ? "this processor lacks"
                                  : "is neither a program here nor a feature of this processor");
    ka_strings_free(&names);
    return code;
}
