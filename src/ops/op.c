#include "ops/op.h"

#include "base/text.h"

ka_code ka_op_find(const char *name, const ka_op **op, ka_error *error)
{
    ka_suggestion near = {.typed = name};
    for (const ka_op *const *known = ka_ops; *known; known++) {
        *op = *known;
        if (strcmp(name, (*known)->name) == 0)
            return KA_OK;
        ka_suggestion_offer(&near, (*known)->name);
    }
    return ka_fail(error, KA_INVALID, "unknown operator '%s'%s", name,
                   near.best ? ka_suggestion_hint(&near, "")
                             : "; 'kassay ops' lists them, and --signature describes your own");
}

int ka_op_attr_count(const ka_op *op)
{
    int count = 0;
    while (op->attrs && op->attrs[count].name)
        count++;
    return count;
}

int ka_op_attr(const ka_op *op, const char *name)
{
    for (int i = 0; op->attrs && op->attrs[i].name; i++)
        if (strcmp(op->attrs[i].name, name) == 0)
            return i;
    return -1;
}

ka_dim_rule ka_op_dim_rule(const ka_op *op, const char *name)
{
    for (const ka_dim_rule *rule = op->dim_rules; rule && rule->name; rule++)
        if (strcmp(rule->name, name) == 0)
            return *rule;
    return (ka_dim_rule){0};
}

double ka_attr_usual(const ka_attr *attr, const int64_t *dims)
{
    return attr->usual_for ? attr->usual_for(dims) : attr->usual;
}
