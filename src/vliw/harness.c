#include "vliw/harness.h"

#include <inttypes.h>
#include <string.h>

const int64_t ka_vliw_ladder[KA_VLIW_RUNGS] = {147734, 18532, 2164, 1790, 1579, 1548, 1487, 1363};

static ka_code start_run(const ka_vliw_program *program, const ka_vliw_words *memory,
                         ka_vliw_result *result, ka_error *error)
{
    const ka_vliw_job *job = &result->job;
    ka_vliw_machine *machine = &result->machine;
    ka_vliw_machine_free(machine);
    ka_vliw_analysis_free(&result->analysis);
    result->memory.count = 0;
    if (!KA_RESERVE(result->memory, memory->count))
        return ka_fail_memory(error);
    if (memory->count)
        memcpy(result->memory.items, memory->items, (size_t)memory->count * sizeof(uint32_t));
    result->memory.count = memory->count;

    KA_TRY(ka_vliw_machine_start(machine, program, error));
    machine->memory = result->memory.items;
    machine->memory_words = memory->count;
    machine->max_cycles = job->max_cycles;
    machine->printer = job->printer;
    machine->printer_context = job->printer_context;
    return ka_vliw_analysis_start(&result->analysis, machine, job->analysed_slots, job->traced,
                                  error);
}

/* Compares the walkers' values or indices with what they are after `rounds` rounds. */
static bool check_walkers(ka_vliw_machine *machine, ka_vliw_reference *reference, int64_t rounds,
                          ka_vliw_fact fact, const char *when)
{
    const ka_vliw_header *header = &reference->header;
    bool values = fact == KA_VLIW_FACT_HASHED;
    int64_t base = values ? header->values_at : header->indices_at, wrong = 0;
    ka_vliw_failure *failure = &machine->failure;
    for (int64_t walker = 0; walker < header->batch; walker++) {
        uint32_t expected = ka_vliw_reference_facts(reference, rounds - 1, walker)[fact];
        if (machine->memory[base + walker] != expected && !wrong++)
            *failure = (ka_vliw_failure){.fault = KA_VLIW_WRONG_RESULT,
                                         .bundle = -1,
                                         .cycle = machine->cycles,
                                         .walker = walker,
                                         .expected = expected,
                                         .actual = machine->memory[base + walker]};
    }
    if (wrong)
        ka_format(failure->message, sizeof failure->message,
                  "walker %" PRId64 " has the wrong %s %s: memory[%" PRId64 "] is %" PRId64
                  ", but the reference has %" PRId64 "; %" PRId64 " of %u differ",
                  failure->walker, values ? "value" : "index", when, base + failure->walker,
                  failure->actual, failure->expected, wrong, header->batch);
    return !wrong;
}

static bool check(ka_vliw_result *result, ka_vliw_reference *reference, int64_t rounds,
                  const char *when)
{
    return check_walkers(&result->machine, reference, rounds, KA_VLIW_FACT_HASHED, when) &&
           (!result->job.check_indices ||
            check_walkers(&result->machine, reference, rounds, KA_VLIW_FACT_WRAPPED_INDEX, when));
}

static bool has_cycles_left(const ka_vliw_machine *machine)
{
    const ka_vliw_bundle *bundles = machine->program->bundles.items;
    int64_t count = machine->program->bundles.count;
    return machine->next_bundle < count &&
           bundles[machine->next_bundle].cycles_before < bundles[count].cycles_before;
}

static void run_against(ka_vliw_result *result, ka_vliw_reference *reference)
{
    ka_vliw_machine *machine = &result->machine;
    if (ka_vliw_machine_run(machine) == KA_VLIW_PAUSED) {
        if (!check(result, reference, 0, "at the first pause, which must come before any change"))
            return;
        ka_vliw_machine_run(machine);
    }
    if (machine->state == KA_VLIW_FAILED)
        return;
    bool paused = machine->state == KA_VLIW_PAUSED;
    check(result, reference, reference->header.rounds,
          paused ? "at the second pause" : "at the end");
    if (paused && has_cycles_left(machine))
        ka_strings_printf(&result->warnings,
                          "a test ends at the second pause, but a submission would go on from "
                          "bundle %" PRId64,
                          machine->next_bundle);
}

static ka_code test_image(const ka_vliw_program *program, const ka_vliw_words *image,
                          ka_vliw_result *result, ka_error *error)
{
    ka_vliw_machine *machine = &result->machine;
    ka_vliw_reference reference;
    ka_code code = ka_vliw_reference_start(&reference, image->items, image->count, error);
    if (code == KA_OK)
        code = start_run(program, image, result, error);
    if (code == KA_OK) {
        reference.program = program;
        machine->pauses = result->job.mode == KA_VLIW_TEST;
        machine->oracle = machine->pauses ? ka_vliw_reference_oracle : NULL;
        machine->oracle_context = &reference;
        run_against(result, &reference);
        machine->oracle = NULL;
        machine->oracle_context = NULL;
        result->cycles = ka_max(result->cycles, machine->cycles);
        result->starter_cycles =
            ka_vliw_starter_cycles(reference.header.rounds, reference.header.batch);
    }
    ka_vliw_reference_free(&reference);
    return code;
}

static ka_code test_workload(const ka_vliw_program *program, ka_vliw_result *result,
                             ka_error *error)
{
    ka_vliw_words image = {0};
    ka_code code = ka_vliw_image_make(&result->job.workload, &image, error);
    if (code == KA_OK)
        code = test_image(program, &image, result, error);
    free(image.items);
    return code;
}

static ka_code submit(const ka_vliw_program *program, ka_vliw_result *result, ka_error *error)
{
    int64_t analysed_slots = result->job.analysed_slots;
    for (int64_t run = 1; run <= result->job.runs && ka_vliw_passed(result); run++) {
        if (!KA_RESERVE(result->seeds, 1))
            return ka_fail_memory(error);
        result->job.workload.seed = ka_vliw_fresh_seed();
        result->seeds.items[result->seeds.count++] = result->job.workload.seed;
        result->job.analysed_slots = run == result->job.runs ? analysed_slots : 0;
        KA_TRY(test_workload(program, result, error));
    }
    return KA_OK;
}

ka_code ka_vliw_judge(const ka_vliw_program *program, const ka_vliw_job *job,
                      ka_vliw_result *result, ka_error *error)
{
    *result = (ka_vliw_result){.job = *job};
    for (int i = 0; i < program->warnings.count; i++)
        ka_strings_add(&result->warnings, program->warnings.items[i]);
    if (job->mode == KA_VLIW_RUN) {
        KA_TRY(start_run(program, job->memory, result, error));
        ka_vliw_machine_run(&result->machine);
        result->cycles = result->machine.cycles;
    } else if (job->mode == KA_VLIW_SUBMIT) {
        KA_TRY(submit(program, result, error));
    } else {
        KA_TRY(job->memory ? test_image(program, job->memory, result, error)
                           : test_workload(program, result, error));
    }
    ka_vliw_analysis_finish(&result->analysis);
    ka_vliw_analysis_add_warnings(&result->analysis, &result->warnings);
    return result->warnings.failed ? ka_fail_memory(error) : KA_OK;
}

void ka_vliw_result_free(ka_vliw_result *result)
{
    ka_vliw_machine_free(&result->machine);
    ka_vliw_analysis_free(&result->analysis);
    free(result->memory.items);
    free(result->seeds.items);
    ka_strings_free(&result->warnings);
    *result = (ka_vliw_result){0};
}
