/** A kernel of the corpus that Python can call on arrays of its own, for kassay.score. It runs in a
 * worker, with room around its buffers as on a heap, so that no bug harms the caller. */
#ifndef KA_BINDING_SUBJECT_H
#define KA_BINDING_SUBJECT_H

#include "binding/binding.h"

typedef struct ka_py_subject ka_py_subject;

/** `mutant` is a name, or NULL for the control itself. The answer gives the `attrs`, and the
 * `inputs` and `outputs`, each with name, dtype, rank, optional, and `leads`: whether its first
 * axis is the first tensor's. `program` must outlive the subject. Close that whatever this returns.
 */
KA_API ka_code ka_py_subject_open(const char *program, const char *control, const char *mutant,
                                  ka_py_subject **subject, ka_py_answer *answer, ka_error *error);
/** Lays out buffers like `arrays`, which has an entry for each tensor, with no dtype where the
 * caller gave none; an attribute that is NaN takes its default. Each entry then describes its
 * buffer, for the caller to fill before the call and to read after it; its data is NULL if the
 * kernel has no use for it. */
KA_API ka_code ka_py_subject_stage(ka_py_subject *subject, ka_py_array *arrays, const double *attrs,
                                   ka_error *error);
/** A kernel that does not return is KA_OK, with the reason in `trouble`; otherwise that is empty.
 */
KA_API ka_code ka_py_subject_call(ka_py_subject *subject, ka_error *trouble, ka_error *error);
KA_API void ka_py_subject_close(ka_py_subject *subject);

/** The result of a test that caught the mutants named in `caught`, which ends at NULL. */
KA_API ka_code ka_py_score(const char *op, const char *dtype, char *const *caught,
                           ka_py_answer *answer, ka_error *error);

#endif
