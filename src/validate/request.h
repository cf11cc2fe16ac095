/** What a gated run is asked to do. */
#ifndef KA_VALIDATE_REQUEST_H
#define KA_VALIDATE_REQUEST_H

#include "validate/config.h"

typedef enum ka_profiler { KA_ANY_PROFILER, KA_NCU, KA_PERF, KA_CALLGRIND } ka_profiler;
/** Ends at NULL. */
extern const char *const ka_profiler_names[];

enum { KA_MOST_FACTORS = 16 };

typedef struct ka_validation {
    const ka_config *config;
    const char *config_path;  /**< as the user named it, for the report */
    const char *folder;       /**< of that file, likewise; it must be the current folder */
    const char *out;          /**< absolute */
    const char *program;      /**< the kassay program; absolute */
    const char *program_name; /**< for replay commands */
    const char *ray;          /**< a cluster's address, or NULL */
    int jobs;                 /**< 0: one for each core, here or in the cluster */
    double faster_than, command_timeout_s;
    double factors[KA_MOST_FACTORS]; /**< the summary has the share that is faster than each */
    int factor_count;
    bool untimed;   /**< nothing is timed, but for a profile */
    bool diagnoses; /**< even a problem's wrong solutions are shrunk and explained */
    bool profile, fresh;
    bool locks_clocks; /**< ncu may hold the GPU's clocks, as it would by default */
    ka_profiler profiler;
    /** Told how far a stage has got; from any thread, but from one at a time. */
    void (*observe)(void *context, const char *what, int done, int total);
    void *context;
} ka_validation;

/** Reads the options that `kassay validate` and `kassay serve` both have. */
ka_code ka_validation_read(ka_validation *request, const ka_settings *settings, ka_error *error);

#endif
