#include "player.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "objects.h"

enum { MAX_STEPS = 512, MAX_THREADS = 4 };

struct worker {
    pthread_t thread;
    bool alive;
    sem_t go, done;
    const struct step *step; // NULL ends the thread
};

void player_fail(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    dprintf(STDERR_FILENO, "player: ");
    vdprintf(STDERR_FILENO, pattern, arguments);
    dprintf(STDERR_FILENO, "\n");
    va_end(arguments);
    _exit(2);
}

void player_log(const struct step *step, const char *prefix, const char *verdict)
{
    dprintf(STDERR_FILENO, "> %d %s%s%s%s\n", step->number, prefix, step->text, *verdict ? " -> " : "", verdict);
}

int player_choose(const char *word, const char *choices)
{
    int index = 0;
    for (const char *choice = choices; *choice; index++) {
        size_t length = strcspn(choice, " ");
        if (strlen(word) == length && strncmp(word, choice, length) == 0)
            return index;
        choice += length + (choice[length] == ' ');
    }
    player_fail("'%s' is not one of: %s", word, choices);
}

static const struct verb *find_verb(const char *name)
{
    const struct verb *tables[] = {byte_verbs,   callback_verbs, copy_verbs,   jump_verbs,    kernel_verbs,
                                   memory_verbs, pointer_verbs,  stream_verbs, variable_verbs};
    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++)
        for (const struct verb *verb = tables[i]; verb && verb->name; verb++)
            if (strcmp(verb->name, name) == 0)
                return verb;
    player_fail("unknown verb '%s'", name);
}

void player_run(const struct step *step)
{
    const struct verb *verb = find_verb(step->word[0]);
    if (!step->word[verb->arguments])
        player_fail("'%s' takes %d arguments", verb->name, verb->arguments);
    CUresult result = verb->run(step);
    if (result == CUDA_SUCCESS)
        return;
    if (strncmp(step->verdict, "refused", strlen("refused")) != 0)
        player_fail("'%s' returned %d", step->text, (int)result);
    dprintf(STDERR_FILENO, "= error %d\n", (int)result);
}

void player_run_rest(const struct step *step, int first)
{
    struct step rest = *step;
    memmove(rest.word, rest.word + first, sizeof rest.word - (size_t)first * sizeof *rest.word);
    if (rest.word[0])
        player_run(&rest);
}

static char *trim(char *text)
{
    text += strspn(text, " \n");
    for (size_t length = strlen(text); length && strchr(" \n", text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

static void parse_step(struct step *step, char *text)
{
    char *arrow = strstr(text, "->");
    step->verdict = arrow ? trim(arrow + 2) : "";
    if (arrow)
        *arrow = '\0';
    step->text = strdup(trim(text));
    int count = 0;
    char *rest;
    for (char *word = strtok_r(text, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest)) {
        if (*word == '@')
            step->thread = player_choose(word, "@0 @1 @2 @3");
        else if (count < STEP_WORDS - 1)
            step->word[count++] = word;
        else
            player_fail("too many words in '%s'", step->text);
    }
    if (!count)
        player_fail("step %d has no verb", step->number);
}

static int parse_trace(struct step *steps, char *trace)
{
    int count = 0;
    char *rest;
    for (char *text = strtok_r(trace, ";", &rest); text; text = strtok_r(NULL, ";", &rest)) {
        if (!*trim(text))
            continue;
        if (count == MAX_STEPS)
            player_fail("more than %d steps", MAX_STEPS);
        steps[count].number = count;
        parse_step(&steps[count], text);
        if (strcmp(steps[count].word[0], "await") == 0)
            for (int i = 0; i < count; i++)
                steps[i].awaited = true;
        count++;
    }
    return count;
}

static void run_in_context(const struct step *step)
{
    static _Thread_local bool named;
    if (!named)
        dprintf(STDERR_FILENO, "# @%d %d\n", step->thread, gettid());
    named = true;
    MUST(cuCtxSetCurrent(objects_context()->handle));
    player_run(step);
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (await(&worker->go); worker->step; await(&worker->go)) {
        run_in_context(worker->step);
        sem_post(&worker->done);
    }
    return NULL;
}

// A thread starts with its first step, and ends with the step "@N exit".
static void run_on_worker(struct worker *worker, const struct step *step)
{
    if (!worker->alive) {
        sem_init(&worker->go, 0, 0);
        sem_init(&worker->done, 0, 0);
        if (pthread_create(&worker->thread, NULL, work, worker) != 0)
            player_fail("cannot start a thread");
    }
    worker->alive = strcmp(step->word[0], "exit") != 0;
    worker->step = worker->alive ? step : NULL;
    sem_post(&worker->go);
    if (worker->alive)
        await(&worker->done);
    else
        pthread_join(worker->thread, NULL);
}

int main(int argc, char **argv)
{
    static struct step steps[MAX_STEPS];
    static struct worker workers[MAX_THREADS];
    if (argc != 2)
        player_fail("usage: player 'STEP; STEP...'");
    int count = parse_trace(steps, argv[1]);
    MUST(cuInit(0));
    objects_use_context("0");
    for (const struct step *step = steps; step < steps + count; step++) {
        // The verdict of a callback's step is about the touch inside it, which is logged when it runs.
        bool callback = strcmp(step->word[0], "hostfn") == 0 || strcmp(step->word[0], "callback") == 0;
        player_log(step, "", callback ? "" : step->verdict);
        if (step->thread)
            run_on_worker(&workers[step->thread], step);
        else
            run_in_context(step);
    }
    dprintf(STDERR_FILENO, "> %d end\n", count);
    return 0;
}
