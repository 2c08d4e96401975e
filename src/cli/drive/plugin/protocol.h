/* How `muster drive` talks to the helper that holds the plug-in, which it starts as
 *
 *     muster-plugin DATA-DIRECTORY DUPLICATES LIBRARY [ARGUMENT]...
 *
 * The helper sends words, each with one of these letters first and a NUL last. It writes a
 * data-part to DATA-DIRECTORY/ID before it names it. PLUGIN_RUN is answered with a word for each
 * data-part: the path that, with ".DUPLICATE", names its results. */
#pragma once

enum { PLUGIN_FD = 3, PLUGIN_MAX_DATA_PARTS = 1000000 };

enum {
    PLUGIN_JOB_PART = 'J',  /* its id */
    PLUGIN_CODE = 'C',      /* a path */
    PLUGIN_DATA_PART = 'D', /* its id */
    PLUGIN_RUN = 'R',
    PLUGIN_SUCCEEDED = 'S',
    PLUGIN_FAILED = 'F', /* why */
};
