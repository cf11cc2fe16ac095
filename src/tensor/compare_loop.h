/* The body of a ka_tally_loop. compare_template.h includes it once for float and once for double,
 * having defined REAL, its vector types VALUES and MASKS, EXPONENT_BITS, NAMED() and SIMD(), and
 * the function NAMED(exceeds). */

typedef VALUES NAMED(loader)(const void *data, int64_t i);

static inline VALUES NAMED(magnitude)(VALUES x)
{
    return (VALUES)((MASKS)x & ~(MASKS)SIMD(set1)((REAL)-0.0));
}

static inline VALUES NAMED(where)(MASKS mask, VALUES x)
{
    return (VALUES)((MASKS)x & mask);
}

static inline double NAMED(largest)(VALUES x)
{
    REAL most = 0;
    for (size_t lane = 0; lane < sizeof x / sizeof most; lane++)
        most = x[lane] > most ? x[lane] : most;
    return most;
}

/* A true comparison is -1, so sums of masks are negative. */
static inline int64_t NAMED(count)(MASKS sums)
{
    int64_t count = 0;
    for (size_t lane = 0; lane < sizeof sums / sizeof sums[0]; lane++)
        count -= sums[lane];
    return count;
}

__attribute__((always_inline)) static inline bool
NAMED(tally)(const ka_rule *rule, REAL atol, REAL rtol, NAMED(loader) * load, int element_bytes,
             const char *reference, const char *candidate, int64_t count, ka_run_tally *tally)
{
    /* Errors are measured in halves of the reference's binade, whose reciprocal is the exponent's
     * complement; `unit` of those make one ULP. */
    const REAL unit = (REAL)(2 * rule->ulp_per_binade);
    const VALUES lowest = SIMD(set1)((REAL)rule->ulp_floor);
    const VALUES highest = SIMD(set1)((REAL)rule->ulp_ceiling);
    VALUES absolute = {0}, relative = {0}, ulps = {0}, largest = {0}, mismatch_error = {0};
    MASKS mismatches = {0}, unusual = {0}, above[KA_ULP_EDGES] = {0};

    for (int64_t i = 0; i < count; i += sizeof(VALUES) / sizeof(REAL)) {
        __builtin_prefetch(reference + i * element_bytes + PREFETCH_BYTES);
        __builtin_prefetch(candidate + i * element_bytes + PREFETCH_BYTES);
        VALUES r = load(reference, i), c = load(candidate, i);
        MASKS differs = r != c;
        VALUES error = NAMED(where)(differs, NAMED(magnitude)(c - r)), size = NAMED(magnitude)(r);
        MASKS bad = differs & NAMED(exceeds)(error, size, atol, rtol);
        VALUES binade = SIMD(min)(SIMD(max)(size, lowest), highest);
        VALUES halves = error * (VALUES)(~(MASKS)binade & EXPONENT_BITS);

        unusual |= ~(halves < (REAL)INFINITY);
        mismatches += bad;
        if (sizeof(REAL) == sizeof(double))
            mismatch_error = SIMD(max)(NAMED(where)(bad, error), mismatch_error);
        absolute = SIMD(max)(error, absolute);
        relative = SIMD(max)(NAMED(where)(size > 0, error / size), relative);
        ulps = SIMD(max)(halves, ulps);
        largest = SIMD(max)(size, largest);
        above[0] += differs;
#pragma GCC unroll 4
        for (int edge = 1; edge < KA_ULP_EDGES; edge++)
            above[edge] += halves > (REAL)ka_ulp_edges[edge] * unit;
    }

    *tally = (ka_run_tally){.mismatches = NAMED(count)(mismatches),
                            .absolute = NAMED(largest)(absolute),
                            .relative = NAMED(largest)(relative),
                            .ulps = NAMED(largest)(ulps) / unit,
                            .size = NAMED(largest)(largest),
                            .mismatch_error = NAMED(largest)(mismatch_error)};
    for (int edge = 0; edge < KA_ULP_EDGES; edge++)
        tally->above[edge] = NAMED(count)(above[edge]);
    return NAMED(count)(unusual) == 0;
}

#undef REAL
#undef VALUES
#undef MASKS
#undef EXPONENT_BITS
#undef NAMED
#undef SIMD
