// The scanner takes the texts that jansson takes, and reads the same from them.
#include "tools/umguard/report/scan.h"

#include <stdint.h>

#include "tests/command/command.h"

static bool same(const struct value *value, const json_t *json)
{
    size_t count = 0;
    VALUE_EACH(member, value) {
        if (!same(member, member->key ? json_object_get(json, member->key) : json_array_get(json, count)))
            return false;
        count++;
    }
    bool is_count = json_is_integer(json) && json_integer_value(json) >= 0;
    switch (value->type) {
    case VALUE_OBJECT:
        return json_is_object(json) && json_object_size(json) == count;
    case VALUE_ARRAY:
        return json_is_array(json) && json_array_size(json) == count;
    case VALUE_STRING:
        return json_is_string(json) && strcmp(value->string, json_string_value(json)) == 0;
    case VALUE_COUNT:
        return is_count && value->count == json_integer_value(json);
    case VALUE_TRUE:
        return json_is_true(json);
    case VALUE_FALSE:
        return json_is_false(json);
    case VALUE_OTHER:
        break;
    }
    return json_is_null(json) || (json_is_number(json) && (!is_count || json_integer_value(json) == 0));
}

Test(scan, agrees_with_jansson_on_every_change_of_one_byte)
{
    const char sample[] = "{\"one\":[10,0,-2.5e3,true,false,null,{},[]], \"second\":\"a\\n\\\"\\\\\",\t\"thirdly\":"
                          "{\"\\u00e9\\/\":\"\xc3\xa9\\ud83d\\ude00\",\"n\":9223372036854775807}} ";
    struct scanner scanner = {0};
    for (size_t at = 0; at < sizeof sample - 1; at++) {
        for (int byte = 0; byte <= UINT8_MAX; byte++) {
            // A NUL cuts the text short, and a line never holds the other two.
            if (byte == '\n' || byte == '\r')
                continue;
            char text[sizeof sample];
            memcpy(text, sample, sizeof sample);
            text[at] = (char)byte;
            json_t *json = json_loads(text, JSON_DECODE_ANY, NULL);
            const struct value *value = scan(&scanner, text, strlen(text));
            if (!value != !json || (value && !same(value, json)))
                cr_assert_fail("%s", text);
            json_decref(json);
        }
    }
    scan_free(&scanner);
}

Test(scan, refuses_nesting_without_end)
{
    static char text[1 << 20];
    memset(text, '[', sizeof text - 1);
    struct scanner scanner = {0};
    cr_assert_null(scan(&scanner, text, sizeof text - 1));
    scan_free(&scanner);
}
