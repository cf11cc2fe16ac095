/** A program's parts in words, using the names of its scratch map. */
#ifndef KA_VLIW_NAMES_H
#define KA_VLIW_NAMES_H

#include "vliw/program.h"

/** Each variable that covers `word`, the innermost first, then NULL. `previous` starts as NULL. */
const ka_vliw_variable *ka_vliw_variable_at(const ka_vliw_program *program, int32_t word,
                                            const ka_vliw_variable *previous);

/** "total", "values[3]", or "@17" for a word without a name. */
void ka_vliw_add_operand(ka_text *text, const ka_vliw_program *program, int32_t address, int words);
/** "values[3] (scratch 19)", or "scratch 19". */
void ka_vliw_add_word(ka_text *text, const ka_vliw_program *program, int32_t word);
/** The key as JSON. */
void ka_vliw_add_key(ka_text *text, const ka_vliw_program *program, const ka_vliw_key *key);
/** "+ total total values[3]". */
void ka_vliw_add_slot(ka_text *text, const ka_vliw_program *program, const ka_vliw_slot *slot);
/** "bundle 7, alu slot 0 (+ total total values[3])". */
void ka_vliw_add_place(ka_text *text, const ka_vliw_program *program, int64_t bundle,
                       const ka_vliw_slot *slot);
/** "1, 2, 3". */
void ka_vliw_add_values(ka_text *text, const uint32_t *values, int64_t count);

#endif
