/* Creating a program, and giving back all that it has come to hold. */
#include <stdlib.h>

#include "runtime/loans.h"
#include "runtime/recorder.h"

int spw_program_create(spw_program **program)
{
    if (!program)
        return spw_fail_null();
    spw_program *created = spw_allocate(1, sizeof *created);
    if (!created)
        return -ENOMEM;

    atomic_init(&created->references, 1);
    pthread_mutex_init(&created->lock, NULL);
    pthread_mutex_init(&created->plan_lock, NULL);
    pthread_mutex_init(&created->stalls.lock, NULL);
    pthread_cond_init(&created->adoption.changed, NULL);
    spw_graph_init(&created->graph);
    *program = created;
    return 0;
}

void spw_program_drop_plan(struct spw_program *program)
{
    if (program->manager)
        spw_porter_drain(program->manager->porter);
    spw_learner_close(program->learner);
    program->learner = NULL;
    spw_replanner_close(program->replanner);
    program->replanner = NULL;
    spw_recorder_close(program->recorder);
    program->recorder = NULL;
    spw_adoption_end(program);
    free(program->cues);
    program->cues = NULL;
    free(program->replays);
    program->replays = NULL;
    spw_filling_free(&program->consts);
    spw_storage_close(&program->storage);
    spw_estate_release(&program->estate);
    spw_whereabouts_free(&program->whereabouts);
    spw_schedule_free(&program->schedule);
    spw_loans_close(&program->graph);
    spw_manager_close(program->manager);
    program->manager = NULL;
}

void spw_program_destroy(spw_program *program)
{
    if (!program || (program->manager && spw_manager_check_process(program->manager)) ||
        atomic_fetch_sub(&program->references, 1) > 1)
        return;
    spw_program_drop_plan(program);
    spw_loans_free(&program->graph);
    spw_graph_free(&program->graph);
    free(program);
}
