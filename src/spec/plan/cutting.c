#include "spec/plan/cutting.h"

#include "spec/options/options.h"
#include "wire/proto.h"

#include <assert.h>

static_assert((int)WIRE__CUTTING__TRIM__BOTH == (int)FEED_TRIM_BOTH, "the two enums are in step");

static Wire__Cutting__Pattern *encode_pattern(const char *text)
{
    if (!text)
        return NULL;
    Wire__Cutting__Pattern *pattern = proto_new(&wire__cutting__pattern__descriptor);
    pattern->text = alloc_string(text);
    return pattern;
}

static const char *decode_pattern(const Wire__Cutting__Pattern *pattern)
{
    return pattern ? pattern->text : NULL;
}

Wire__Cutting *cutting_encode(const struct options *options)
{
    const struct feed_options *feed = &options->feed;
    const struct blocks_options *blocks = &options->blocks;
    Wire__Cutting *cutting = proto_new(&wire__cutting__descriptor);
    if (feed->delimiter) {
        cutting->delimiter = proto_new(&wire__cutting__delimiter__descriptor);
        cutting->delimiter->value = (ProtobufCBinaryData){
            feed->delimiter_size, (uint8_t *)alloc_bytes(feed->delimiter, feed->delimiter_size)};
    }
    cutting->colsep = encode_pattern(feed->colsep);
    cutting->end_mark = encode_pattern(feed->end_mark);
    cutting->trim = (Wire__Cutting__Trim)feed->trim;
    cutting->spread = options->spread;
    cutting->csv = feed->csv;
    cutting->skip_empty = feed->skip_empty;
    cutting->shuffle = feed->shuffle;
    cutting->max_records = feed->max_records;
    cutting->join_lines = feed->join_lines;
    cutting->fill = feed->fill;
    cutting->max_chars = feed->max_chars;
    cutting->skip_first_line = feed->skip_first_line;

    cutting->recstart = encode_pattern(blocks->recstart);
    cutting->recend = encode_pattern(blocks->recend);
    cutting->in_place = blocks->in_place;
    cutting->block_bytes = blocks->block_bytes;
    cutting->regexp = blocks->regexp;
    cutting->remove_separators = blocks->remove_separators;
    cutting->records = blocks->records;
    cutting->lines = blocks->lines;
    return cutting;
}

bool cutting_decode(const Wire__Stage *stage, struct feed_options *feed,
                    struct blocks_options *blocks, struct error *error)
{
    const Wire__Cutting *cutting = stage->cutting;
    if (!cutting || !stage->slots || (unsigned)cutting->trim > WIRE__CUTTING__TRIM__BOTH)
        return fail(error, "the stage is malformed");
    *feed = (struct feed_options){.colsep = decode_pattern(cutting->colsep),
                                  .end_mark = decode_pattern(cutting->end_mark),
                                  .trim = (enum feed_trim)cutting->trim,
                                  .spread = cutting->spread ? stage->slots : 0,
                                  .csv = cutting->csv,
                                  .skip_empty = cutting->skip_empty,
                                  .shuffle = cutting->shuffle,
                                  .max_records = cutting->max_records,
                                  .join_lines = cutting->join_lines,
                                  .fill = cutting->fill,
                                  .max_chars = cutting->max_chars,
                                  .skip_first_line = cutting->skip_first_line};
    if (cutting->delimiter) {
        const ProtobufCBinaryData value = cutting->delimiter->value;
        feed->delimiter = value.len ? (const char *)value.data : "";
        feed->delimiter_size = value.len;
    }
    *blocks = (struct blocks_options){.slots = stage->slots,
                                      .skip_first_line = cutting->skip_first_line,
                                      .recstart = decode_pattern(cutting->recstart),
                                      .recend = decode_pattern(cutting->recend),
                                      .in_place = cutting->in_place,
                                      .block_bytes = cutting->block_bytes,
                                      .regexp = cutting->regexp,
                                      .remove_separators = cutting->remove_separators,
                                      .records = cutting->records,
                                      .lines = cutting->lines,
                                      .csv = cutting->csv,
                                      .drops_blank_lines = cutting->skip_empty};
    return true;
}
