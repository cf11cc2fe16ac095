/** What the parts of the program loader share. */
#ifndef KA_VLIW_PARSER_H
#define KA_VLIW_PARSER_H

#include "formats/json_reader.h"
#include "vliw/program.h"

enum { KA_VLIW_KNOWN_BUNDLES = 2048 };

/** A bundle that costs a cycle, and has been decoded already. */
typedef struct ka_vliw_known_bundle {
    const char *text;
    size_t length;
    int32_t first_slot, slot_count;
} ka_vliw_known_bundle;

typedef struct ka_vliw_parser {
    ka_json_reader json;
    ka_vliw_program *program;
    ka_error *error;
    const char *end; /**< of the JSON */
    bool has_bundles;
    ka_vliw_known_bundle known[KA_VLIW_KNOWN_BUNDLES];
} ka_vliw_parser;

/** Reads the slot whose opening bracket is the latest token, and adds it to the program. */
ka_code ka_vliw_parse_slot(ka_vliw_parser *parser, ka_vliw_engine engine, int32_t position);
/** Adds a slot that faults because the latest key names no engine. */
ka_code ka_vliw_parse_unknown_engine(ka_vliw_parser *parser);
/** Reads the value of "scratch_map". */
ka_code ka_vliw_parse_scratch_map(ka_vliw_parser *parser);

/** Ends the string being added to the program's strings, which began at `start`; returns that. */
static inline int32_t ka_vliw_string_finish(ka_vliw_program *program, size_t start)
{
    ka_text_add_bytes(&program->strings, "", 1);
    return (int32_t)start;
}

#endif
