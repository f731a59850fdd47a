#include "learn/script.h"

#include <stdio.h>

static uint64_t take_number(const char **text)
{
    char *end;
    uint64_t number = strtoull(*text, &end, 10);

    *text = end;
    return number;
}

static struct move take_move(const char **text)
{
    struct move move = {.key = *(*text)++, .access = SPW_ACCESS_READ};

    while (!strchr("; ", **text)) {
        char mark = *(*text)++;

        if (mark == '=')
            move.size_bytes = take_number(text);
        else if (mark == '+')
            move.offset_bytes = take_number(text);
        else if (mark == '@')
            move.alignment_bytes = take_number(text);
        else if (mark == '<')
            move.source = *(*text)++;
        else
            move.access |= mark == '*'   ? SPW_ACCESS_WRITE
                           : mark == '-' ? SPW_ACCESS_RELEASE
                                         : SPW_ACCESS_UNMANAGED;
    }
    return move;
}

int script_begin_step(struct actor *actor, const char **script, uint64_t timeout_ns)
{
    struct move moves[MAX_MOVES];
    const char *text = *script;
    size_t count = 0;
    int status = 0;

    for (text += strspn(text, " "); !status && *text && *text != ';'; text += strspn(text, " ")) {
        if (*text == '!') {
            status = actor_release(actor, text[1]);
            text += 2;
        } else {
            moves[count++] = take_move(&text);
        }
    }
    *script = *text ? text + 1 : NULL;
    return status ? status : actor_begin_step(actor, moves, count, timeout_ns);
}

int script_run_steps(struct actor *actor, const char *script)
{
    int status = 0;

    while (!status && script) {
        status = script_begin_step(actor, &script, PATIENCE_NS);
        if (!status)
            status = actor_end_step(actor);
    }
    return status;
}

int script_run(struct actor *actor, const char *script)
{
    int status = actor_begin(actor);

    if (!status)
        status = script_run_steps(actor, script);
    return status ? status : actor_end(actor);
}

uint64_t play(struct actor *actor, const char *format, ...)
{
    uint64_t before = program_number(actor->stage->program, "plan.overflows");
    char script[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(script, sizeof script, format, arguments);
    va_end(arguments);
    assert_ok(script_run(actor, script));
    return settled_number(actor->stage, "plan.overflows") - before;
}

struct actor *solo_open(enum site site, const char *settings)
{
    struct stage *stage = malloc(sizeof *stage);

    *stage = stage_open(site, "%s", settings);
    return actor_open(stage, 0);
}

void solo_close(struct actor *actor)
{
    struct stage *stage = actor->stage;

    actor_close(actor);
    stage_close(stage);
    free(stage);
}
