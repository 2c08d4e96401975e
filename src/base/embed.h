/* Files of the source tree, as strings in the program. muster_embed() in src/CMakeLists.txt tells
 * the build of each. */
#pragma once

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" EMBED_ROOT "/" path "\"\n"               \
            ".byte 0\n.popsection");                                                               \
    extern __attribute__((visibility("hidden"))) const char name[] /* NOLINT: a name */
