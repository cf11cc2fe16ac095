#include <kassay.h>

#include <cstdio>
#include <cstdlib>

static ka_code add(const ka_arg *args, void *)
{
    auto *a = static_cast<const float *>(ka_arg_data(args, "a"));
    auto *b = static_cast<const float *>(ka_arg_data(args, "b"));
    auto *out = static_cast<float *>(ka_arg_data(args, "out"));
    for (int64_t i = 0, n = ka_arg_int(args, "N"); i < n; i++)
        out[i] = a[i] + b[i];
    return KA_OK;
}

int main()
{
    ka_registry *registry = ka_registry_new();
    ka_backend backend = {sizeof backend, "add", "plain", add};
    ka_report *report = nullptr;
    if (ka_registry_add(registry, &backend, nullptr) != KA_OK ||
        ka_registry_validate(registry, nullptr, &report, nullptr) != KA_OK)
        return 1;
    char *json = ka_report_json(report);
    std::printf("%s%s", ka_report_text(report), json);
    std::free(json);
    ka_report_free(report);
    ka_registry_free(registry);
}
