#include "cases/promises.h"

#include "ops/bound.h"

#include <math.h>

const ka_option_group ka_problem_options = {
    "The operator, and what the kernel supports",
    (const ka_option[]){
        {"op", "NAME", "a built-in operator; 'kassay ops' lists them"},
        {"signature", "TEXT", "your own operator: 'pos[N,3] charge[N] -> force[N,3]'"},
        {"dtype", "TYPE", "f32 (default), f64, f16, bf16, f8_e4m3, q4_0...; 'bf16,out=f32' mixes",
         KA_OPTION_REPEATS},
        {"set", "NAME=VALUE", "pin a dimension or an attribute", KA_OPTION_REPEATS},
        {"dim", "NAME=SIZES", "supported sizes: N=8:4096:8 or D=64,128", KA_OPTION_REPEATS},
        {"range", "NAME=LOW:HIGH", "narrow an input's values", KA_OPTION_REPEATS},
        {"inputs", "FILE", "tensors of your own to judge too, as safetensors or npz",
         KA_OPTION_REPEATS | KA_OPTION_PATH},
        {"keep", "NAME", "this input always has its values from --inputs", KA_OPTION_REPEATS},
        {"no-grad", "NAME", "this input needs no gradient", KA_OPTION_REPEATS},
        {"param", "NAME=VALUES", "a scalar of your operator: mx=0:15 or eps=1e-6,1e-5",
         KA_OPTION_REPEATS},
        {"where", "CONDITION", "what sizes and parameters must meet: 'H <= 4*W'",
         KA_OPTION_REPEATS},
        {"offsets", "NAME=DIM", "that input starts at 0, never falls, and ends at that size",
         KA_OPTION_REPEATS},
        {"make-inputs", "LINE", "rewrites the drawn inputs; built as the reference is"},
        {"align", "BYTES", "callers align every pointer this far, or one: out=32",
         KA_OPTION_REPEATS},
        {"overread", "BYTES", "the kernel may read this far outside a tensor"},
        {"inplace", NULL, "the first output may be the first input"},
        {"writes", "NAME", "the kernel may overwrite this input", KA_OPTION_REPEATS},
        {"zeroed", NULL, "callers clear the outputs first"},
        {"nondeterministic", NULL, "the same input may give other bits"},
        {"precision", "KIND", "cheaper arithmetic: tf32, bf16, f16, fp8 or a number of bits"},
        {"intermediates", "KIND",
         "f32 forbids rounding them to 16 bits; written (default) allows it"},
        {"atol", "A", "with --rtol, replace the derived bound by A + R*|reference|"},
        {"rtol", "R", "see --atol; either one alone leaves the other 0"},
        {"ulp", "U", "replace it by U units in the last place, and report the worst error"},
        {"exact", NULL, "demand the same bits as the reference"},
        {"strict", NULL, "fail on what otherwise only warns: NaN, infinity, subnormals"},
        {"views", NULL, "fail, rather than warn, on a Python kernel's sliced or transposed views"},
        {0},
    },
};

static ka_code read_precision(ka_promises *promises, const ka_settings *settings, ka_error *error)
{
    const char *kind = ka_settings_get(settings, "precision");
    if (!kind)
        return KA_OK;
    /* tf32 and f16 keep 11 bits, but conversions to them may truncate. */
    bool f16 = strcmp(kind, "f16") == 0;
    promises->precision_is_fp8 = strcmp(kind, "fp8") == 0;
    int64_t bits = promises->precision_is_fp8         ? KA_FP8_CORE_BITS
                   : f16 || strcmp(kind, "tf32") == 0 ? 10
                   : strcmp(kind, "bf16") == 0        ? 8
                   : strcmp(kind, "f32") == 0         ? 24
                                                      : 0;
    if (!bits && !(ka_parse_int(kind, &bits) && bits >= 4 && bits <= 52))
        return ka_fail(
            error, KA_INVALID,
            "--precision is '%s', but must be f32, tf32, bf16, f16, fp8, or 4 to 52 bits", kind);
    promises->precision_bits = bits;
    promises->precision_is_f16 = f16;
    return KA_OK;
}

ka_code ka_promises_read(ka_promises *promises, const ka_settings *settings, ka_error *error)
{
    *promises = (ka_promises){
        .op = ka_settings_get(settings, "op"),
        .signature = ka_settings_get(settings, "signature"),
        .dtypes = ka_settings_all(settings, "dtype"),
        .dims = ka_settings_all(settings, "dim"),
        .pins = ka_settings_all(settings, "set"),
        .ranges = ka_settings_all(settings, "range"),
        .params = ka_settings_all(settings, "param"),
        .conditions = ka_settings_all(settings, "where"),
        .offsets = ka_settings_all(settings, "offsets"),
        .alignments = ka_settings_all(settings, "align"),
        .make_inputs = ka_settings_get(settings, "make-inputs"),
        .takes = ka_settings_all(settings, "takes"),
        .writes = ka_settings_all(settings, "writes"),
        .kept = ka_settings_all(settings, "keep"),
        .constants = ka_settings_all(settings, "no-grad"),
        .inplace = ka_settings_flag(settings, "inplace"),
    };
    promises->zeroed = ka_settings_flag(settings, "zeroed");
    promises->nondeterministic = ka_settings_flag(settings, "nondeterministic");
    promises->strict = ka_settings_flag(settings, "strict");
    promises->exact = ka_settings_flag(settings, "exact");
    promises->views = ka_settings_flag(settings, "views");
    promises->fixed_tolerance =
        ka_settings_get(settings, "atol") || ka_settings_get(settings, "rtol");
    KA_TRY(ka_settings_real(settings, "atol", 0, INFINITY, &promises->atol, error));
    KA_TRY(ka_settings_real(settings, "rtol", 0, INFINITY, &promises->rtol, error));
    KA_TRY(ka_settings_int(settings, "overread", 0, 1 << 20, &promises->overread_bytes, error));
    int intermediates = 0;
    KA_TRY(ka_settings_choice(settings, "intermediates",
                              (const char *const[]){"written", "f32", NULL}, &intermediates,
                              error));
    promises->keeps_f32 = intermediates == 1;
    KA_TRY(ka_settings_real(settings, "ulp", 0.5, 1e15, &promises->ulps, error));
    if (promises->ulps > 0 && (promises->exact || promises->fixed_tolerance))
        return ka_fail(error, KA_INVALID, "--ulp leaves no room for --exact, --atol or --rtol");
    promises->fixed_tolerance |= promises->ulps > 0;
    if (promises->exact && promises->fixed_tolerance)
        return ka_fail(error, KA_INVALID, "--exact leaves no room for --atol or --rtol");
    return read_precision(promises, settings, error);
}
