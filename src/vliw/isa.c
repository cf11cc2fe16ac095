#include "vliw/isa.h"

const char *const ka_vliw_engine_names[] = {"alu", "valu", "load", "store", "flow", "debug", NULL};

const ka_vliw_limits ka_vliw_standard_limits = {.scratch_words = 1536, .slots = {12, 6, 2, 2, 1}};

#define BOTH(name, spelling, result)                                                               \
    [KA_VLIW_##name] = {spelling, KA_VLIW_ENGINE_ALU, "dss"},                                      \
    [KA_VLIW_V##name] = {spelling, KA_VLIW_ENGINE_VALU, "DSS"},

const ka_vliw_form ka_vliw_forms[KA_VLIW_OPS] = {
    [KA_VLIW_VBROADCAST] = {"vbroadcast", KA_VLIW_ENGINE_VALU, "Ds"},
    [KA_VLIW_MULTIPLY_ADD] = {"multiply_add", KA_VLIW_ENGINE_VALU, "DSSS"},
    [KA_VLIW_LOAD] = {"load", KA_VLIW_ENGINE_LOAD, "ds", 1},
    [KA_VLIW_VLOAD] = {"vload", KA_VLIW_ENGINE_LOAD, "Ds", KA_VLEN},
    [KA_VLIW_LOAD_OFFSET] = {"load_offset", KA_VLIW_ENGINE_LOAD, "dso", 1},
    [KA_VLIW_CONST] = {"const", KA_VLIW_ENGINE_LOAD, "dv"},
    [KA_VLIW_STORE] = {"store", KA_VLIW_ENGINE_STORE, "ss", 1},
    [KA_VLIW_VSTORE] = {"vstore", KA_VLIW_ENGINE_STORE, "sS", KA_VLEN},
    [KA_VLIW_SELECT] = {"select", KA_VLIW_ENGINE_FLOW, "dsss"},
    [KA_VLIW_VSELECT] = {"vselect", KA_VLIW_ENGINE_FLOW, "DSSS"},
    [KA_VLIW_ADD_IMM] = {"add_imm", KA_VLIW_ENGINE_FLOW, "dsv"},
    [KA_VLIW_COREID] = {"coreid", KA_VLIW_ENGINE_FLOW, "d"},
    [KA_VLIW_TRACE_WRITE] = {"trace_write", KA_VLIW_ENGINE_FLOW, "s"},
    [KA_VLIW_JUMP] = {"jump", KA_VLIW_ENGINE_FLOW, "t"},
    [KA_VLIW_COND_JUMP] = {"cond_jump", KA_VLIW_ENGINE_FLOW, "st"},
    [KA_VLIW_COND_JUMP_REL] = {"cond_jump_rel", KA_VLIW_ENGINE_FLOW, "st"},
    [KA_VLIW_JUMP_INDIRECT] = {"jump_indirect", KA_VLIW_ENGINE_FLOW, "s"},
    [KA_VLIW_HALT] = {"halt", KA_VLIW_ENGINE_FLOW, ""},
    [KA_VLIW_PAUSE] = {"pause", KA_VLIW_ENGINE_FLOW, ""},
    [KA_VLIW_COMPARE] = {"compare", KA_VLIW_ENGINE_DEBUG, "sk"},
    [KA_VLIW_VCOMPARE] = {"vcompare", KA_VLIW_ENGINE_DEBUG, "SK"},
    [KA_VLIW_INVALID] = {"", KA_VLIW_ENGINE_UNKNOWN, ""},
    KA_VLIW_ARITHMETIC(BOTH)};

ka_vliw_op ka_vliw_op_find(ka_vliw_engine engine, const char *name, size_t length)
{
    static const ka_vliw_op first[] = {KA_VLIW_ADD,     KA_VLIW_VADD,   KA_VLIW_LOAD,
                                       KA_VLIW_STORE,   KA_VLIW_SELECT, KA_VLIW_COMPARE,
                                       KA_VLIW_INVALID, KA_VLIW_INVALID};
    for (ka_vliw_op op = first[engine]; op < first[engine + 1]; op++) {
        const char *known = ka_vliw_forms[op].name;
        size_t same = 0;
        while (same < length && known[same] && known[same] == name[same])
            same++;
        if (same == length && !known[same])
            return op;
    }
    return KA_VLIW_INVALID;
}
