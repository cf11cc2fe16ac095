/** An OpenCL call line, with its sizes. No host compiler is involved: an argument is a name, a
 * number, or an integer expression. */
#ifndef KA_TARGET_DEVICE_OPENCL_LINE_H
#define KA_TARGET_DEVICE_OPENCL_LINE_H

#include "cases/problem.h"
#include "target/kernel.h"

enum { KA_CL_MAX_LAUNCHES = 8, KA_CL_MAX_ARGUMENTS = 64, KA_CL_NAME_SIZE = 128 };

typedef enum ka_cl_argument_kind { KA_CL_BUFFER, KA_CL_INTEGER, KA_CL_REAL } ka_cl_argument_kind;

typedef struct ka_cl_argument {
    ka_cl_argument_kind kind;
    bool cast; /**< the user vouches for the type */
    int index; /**< of the buffer, or of the real attribute; -1 for NULL, or for `real` */
    double real;
    ka_expr integer;
    char text[48];
} ka_cl_argument;

typedef struct ka_cl_sizes {
    int count; /**< 0 if not given */
    ka_expr axes[3];
} ka_cl_sizes;

typedef struct ka_cl_launch {
    char kernel[KA_CL_NAME_SIZE];
    int argument_count;
    ka_cl_argument arguments[KA_CL_MAX_ARGUMENTS];
    ka_cl_sizes global, local;
} ka_cl_launch;

typedef struct ka_cl_line {
    int count;
    ka_cl_launch launches[KA_CL_MAX_LAUNCHES];
    ka_expr workspace; /**< its count is 0 if there is none */
} ka_cl_line;

/** What the user typed; "" for what they did not. `flag` is the option that gave `call`. */
typedef struct ka_cl_text {
    const char *flag, *call, *global, *local, *workspace;
} ka_cl_text;

/** Of the problem, this reads only the signature and the attributes. */
ka_code ka_cl_line_parse(const ka_cl_text *text, const ka_problem *problem, ka_cl_line *line,
                         ka_error *error);
/** False on overflow or a division by zero. */
bool ka_cl_evaluate(const ka_expr *expr, const ka_call *call, int64_t *value);

/** Reads the name of a built-in type, such as "uint" or "float4", up to any '*'. */
bool ka_cl_type_parse(const char *name, ka_dtype *element, int *lanes);

#endif
