#include "shim/report/json.h"

#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "shim/base/table.h"
#include "shim/report/output.h"
#include "shim/stack/modules.h"

enum { FORMAT_VERSION = 1 };

static uint64_t run;
static struct utsname machine;

void json_start_run(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uname(&machine);
    modules_program(); // its first call needs more stack than a notice has
    run = hash_number(hash_string(0, machine.nodename), (uint64_t)getpid());
    run = hash_number(hash_number(run, (uint64_t)now.tv_sec), (uint64_t)now.tv_nsec);
}

static void key_write(struct text *json, const char *key)
{
    if (json->length && !strchr("{[", json->bytes[json->length - 1]))
        text_append(json, ",", 1);
    if (key)
        text_print(json, "\"%s\":", key);
}

void json_open(struct text *json, const char *key, char bracket)
{
    key_write(json, key);
    text_append(json, &bracket, 1);
}

void json_close(struct text *json, char bracket)
{
    text_append(json, &bracket, 1);
}

void json_text(struct text *json, const char *key, const char *value)
{
    key_write(json, key);
    text_append(json, "\"", 1);
    while (*value) {
        size_t plain = strcspn(value, "\"\\\n");
        text_append(json, value, plain);
        value += plain;
        if (*value) {
            text_append(json, "\\", 1);
            text_append(json, *value == '\n' ? "n" : value, 1);
            value++;
        }
    }
    text_append(json, "\"", 1);
}

void json_string(struct text *json, const char *key, const char *value)
{
    if (!value)
        return;
    LOCAL_TEXT(printable, 256);
    text_print(&printable, "%s", value);
    json_text(json, key, printable.bytes);
}

void json_number(struct text *json, const char *key, long value)
{
    key_write(json, key);
    text_print(json, "%ld", value);
}

void json_bool(struct text *json, const char *key, bool value)
{
    key_write(json, key);
    text_print(json, "%s", value ? "true" : "false");
}

void json_address(struct text *json, const char *key, uintptr_t value)
{
    key_write(json, key);
    text_print(json, "\"0x%lx\"", value);
}

void json_id(struct text *json, const char *key, uint64_t value)
{
    key_write(json, key);
    text_print(json, "\"%016lx\"", value);
}

void json_record_start(struct text *json, const char *type)
{
    json_open(json, NULL, '{');
    json_number(json, "version", FORMAT_VERSION);
    json_text(json, "type", type);
    json_id(json, "run", run);
    json_number(json, "pid", getpid());
    json_string(json, "host", machine.nodename);
    json_string(json, "program", modules_program());
    json_number(json, "time", time(NULL));
}

void json_record_end(struct text *json)
{
    text_append(json, "}\n", 2);
    output_json(json);
}
