/* Reading the value of an option into its field of the request. */
#ifndef CLI_VALUES_H
#define CLI_VALUES_H

#include "cli.h"

typedef struct {
    void *field;
    const char *option; /* its name without the dashes, for a refusal */
    const char *text;
} option_value;

typedef void value_reader(option_value given);

value_reader read_flag;    /* a bool; there is no text */
value_reader read_text;    /* a string, which may be given once */
value_reader read_word;    /* one more of `words` */
value_reader read_count;   /* an int64_t from 1 */
value_reader read_seed;    /* an int64_t from 0 */
value_reader read_bytes;   /* an int64_t, with a unit */
value_reader read_integer; /* a kt_optional */
value_reader read_threads; /* an int32_t */
value_reader read_seconds; /* a double */
value_reader read_rate;    /* a double above 0 */
value_reader read_share;   /* a double between 0 and 1 */
value_reader read_emit;    /* a kt_emit */
value_reader read_block;   /* an extent */
value_reader read_dim;     /* a pin or a maximum; the field is the whole request */

#endif
