#include "target/stated.h"

#include "base/file.h"
#include "base/keeper.h"
#include "target/outline.h"
#include "target/python.h"

static ka_code ask(ka_source source, const char *question, json_t *judged, json_t **answer,
                   ka_error *error)
{
    json_t *spec;
    KA_TRY(ka_python_spec(&source, NULL, &spec, error));
    json_t *plan =
        json_pack("{s:O, s:O, s:s?}", "layout", json_object_get(source.outline->answer, "layout"),
                  "judged", judged, "exchange", source.exchange);
    ka_code code = json_object_set_new(spec, "plan", plan) == 0
                       ? ka_python_ask(&source, question, spec, answer, error)
                       : ka_fail_memory(error);
    json_decref(spec);
    return code;
}

ka_code ka_stated_ask(const ka_source *solution, json_t *judged, bool can_run, json_t **answer,
                      ka_error *error)
{
    ka_keeper keeper = {0};
    char exchange[PATH_MAX];
    ka_source source = *solution;
    *answer = NULL;
    ka_code code = can_run ? ka_keeper_open(&keeper, error) : KA_OK;
    if (code == KA_OK && can_run) {
        source.exchange = exchange;
        code = ka_path_join(exchange, keeper.folder, "outputs", error);
        code = code == KA_OK ? ka_folder_make(exchange, error) : code;
        code = code == KA_OK ? ask(source, "produce", judged, answer, error) : code;
        json_decref(*answer);
        *answer = NULL;
        /* A solution that dies there has left no outputs, and fails the problem's test by that. */
        code = code == KA_BUILD ? KA_OK : code;
    }
    source.role = "problem";
    if (code == KA_OK)
        code = ask(source, "assess", judged, answer, error);
    ka_keeper_close(&keeper);
    return code;
}
