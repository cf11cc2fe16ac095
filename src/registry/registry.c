#include "registry/registry.h"

#include <stdlib.h>

enum { LONGEST_NAME = 63 };

ka_registry *ka_registry_new(void)
{
    int ops = 0;
    while (ka_ops[ops])
        ops++;
    ka_registry *registry = calloc(1, sizeof *registry + (size_t)ops * sizeof(ka_backend));
    if (!registry)
        return NULL;
    pthread_mutex_init(&registry->writing, NULL);
    for (int i = 0; i < ops; i++)
        registry->built_in[i] =
            (ka_backend){sizeof(ka_backend), ka_ops[i]->name,   KA_BUILT_IN_NAME,
                         ka_built_in_run,    (void *)ka_ops[i], INT32_MIN};
    return registry;
}

static void free_members(ka_member *member)
{
    for (ka_member *next; member; member = next) {
        next = member->next_added;
        ka_claim_free(&member->claim);
        ka_strings_free(&member->strings);
        free(member);
    }
}

void ka_registry_free(ka_registry *registry)
{
    if (!registry)
        return;
    free_members(registry->first_added);
    pthread_mutex_destroy(&registry->writing);
    free(registry);
}

static ka_code check_name(const char *field, const char *name, ka_error *error)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.+";
    if (name && *name && !name[strspn(name, allowed)] && strlen(name) <= LONGEST_NAME)
        return KA_OK;
    return ka_fail(error, KA_INVALID,
                   "the %s is '%.80s', but must be 1 to %d letters, digits and any of _ - . +",
                   field, name ? name : "", LONGEST_NAME);
}

static ka_code check_backend(const ka_backend *backend, ka_error *error)
{
    const ka_op *op;
    KA_TRY(check_name("operator's name", backend->op, error));
    KA_TRY(check_name("backend's name", backend->name, error));
    if (strcmp(backend->name, KA_BUILT_IN_NAME) == 0)
        return ka_fail(error, KA_INVALID, "the name '%s' belongs to the built-in reference",
                       KA_BUILT_IN_NAME);
    if (!backend->function)
        return ka_fail(error, KA_INVALID, "%s/%s has no function", backend->op, backend->name);
    if (backend->signature && ka_op_find(backend->op, &op, NULL) == KA_OK)
        return ka_fail(error, KA_INVALID, "%s is built in, so it takes no signature", backend->op);
    return KA_OK;
}

static ka_code fill_member(ka_member *member, const ka_backend *backend, const char *dtype,
                           ka_error *error)
{
    ka_backend *own = &member->backend;
    *own = *backend;
    own->dtypes = dtype;
    const char **strings[] = {&own->op,    &own->name,    &own->dtypes,   &own->dims,
                              &own->takes, &own->options, &own->signature};
    for (int i = 0; i < KA_COUNT(strings); i++) {
        ka_strings_add(&member->strings, *strings[i] ? *strings[i] : "");
        if (member->strings.failed)
            return ka_fail_memory(error);
        *strings[i] = *strings[i] ? member->strings.items[i] : NULL;
    }
    ka_claim *claim = &member->claim;
    claim->settings.groups = ka_claim_groups;
    KA_TRY(ka_settings_add_backend(&claim->settings, own, dtype, error));
    KA_TRY(ka_claim_settle(claim, own->op, error));
    ka_parameters_init(&member->parameters, claim->problem.op, &claim->problem.signature);
    return KA_OK;
}

/* A chain of members, one for each type, which is the caller's to free even after an error. */
static ka_code make_members(const ka_backend *backend, ka_member *_Atomic *chain, ka_error *error)
{
    ka_strings dtypes = {0};
    ka_code code = ka_strings_add_words(&dtypes, backend->dtypes ? backend->dtypes : "", error);
    if (!dtypes.count)
        ka_strings_add(&dtypes, "f32");
    if (dtypes.failed)
        code = ka_fail_memory(error);
    for (int i = 0; code == KA_OK && i < dtypes.count; i++) {
        ka_member *member = calloc(1, sizeof *member);
        *chain = member;
        if (member)
            chain = &member->next_added;
        code =
            member ? fill_member(member, backend, dtypes.items[i], error) : ka_fail_memory(error);
    }
    ka_strings_free(&dtypes);
    return code;
}

bool ka_member_is_rival(const ka_member *a, const ka_member *b)
{
    bool same = strcmp(a->backend.op, b->backend.op) == 0;
    for (int i = 0; same && i < a->claim.problem.signature.tensor_count; i++)
        same = a->claim.problem.tensors[i].dtype == b->claim.problem.tensors[i].dtype;
    return same;
}

const ka_member *ka_member_rival(const ka_registry *registry, const ka_member *member,
                                 const char *name)
{
    for (const ka_member *at = registry->first_added; name && at; at = at->next_added)
        if (strcmp(at->backend.name, name) == 0 && ka_member_is_rival(at, member))
            return at;
    return NULL;
}

ka_code ka_registry_expect_backend(const ka_registry *registry, const char *name, ka_error *error)
{
    ka_suggestion near = {.typed = name};
    for (const ka_member *member = registry->first_added; member; member = member->next_added) {
        if (strcmp(member->backend.name, name) == 0)
            return KA_OK;
        ka_suggestion_offer(&near, member->backend.name);
    }
    return ka_fail(error, KA_INVALID, "no backend is named '%s'%s", name,
                   ka_suggestion_hint(&near, ""));
}

static ka_code check_against(const ka_member *member, const ka_member *other, ka_error *error)
{
    for (; other; other = other->next_added) {
        const char *signature = other->claim.problem.op->signature;
        if (strcmp(member->backend.op, other->backend.op) == 0 &&
            strcmp(member->claim.problem.op->signature, signature) != 0)
            return ka_fail(error, KA_INVALID, "%s gave this operator another signature: '%s'",
                           other->backend.name, signature);
        if (ka_member_is_rival(member, other) &&
            strcmp(member->backend.name, other->backend.name) == 0)
            return ka_fail(error, KA_INVALID, "it is added twice for %s", member->backend.dtypes);
    }
    return KA_OK;
}

static ka_code link_members(ka_registry *registry, ka_member *chain, ka_error *error)
{
    for (const ka_member *member = chain; member; member = member->next_added) {
        KA_TRY(check_against(member, registry->first_added, error));
        KA_TRY(check_against(member, member->next_added, error));
    }
    for (ka_member *member = chain; member; member = member->next_added) {
        ka_member *_Atomic *link = &registry->best;
        for (ka_member *at; (at = *link) && at->backend.priority >= member->backend.priority;)
            link = &at->next_best;
        member->next_best = *link;
        *link = member;
    }
    ka_member *_Atomic *end = &registry->first_added;
    for (ka_member *at; (at = *end);)
        end = &at->next_added;
    *end = chain;
    return KA_OK;
}

ka_code ka_registry_add(ka_registry *registry, const ka_backend *backend, ka_error *error)
{
    if (!registry || !backend)
        return ka_fail(error, KA_INVALID, "the %s is NULL", registry ? "backend" : "registry");
    ka_backend given;
    KA_TRY(ka_versioned_read(&given, sizeof given, backend,
                             offsetof(ka_backend, signature) + sizeof given.signature, "ka_backend",
                             error));
    KA_TRY(check_backend(&given, error));

    ka_member *_Atomic chain = NULL;
    ka_code code = make_members(&given, &chain, error);
    if (code == KA_OK) {
        pthread_mutex_lock(&registry->writing);
        code = link_members(registry, chain, error);
        pthread_mutex_unlock(&registry->writing);
    }
    if (code != KA_OK) {
        free_members(chain);
        ka_error_prefix(error, "%s/%s", given.op, given.name);
    }
    return code;
}
