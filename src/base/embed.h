/* EMBED() compiles a file of the source tree into the program, as a string that ends with a NUL.
 * The views and the worker's runtime use it. Name each such file to muster_embed() in
 * src/CMakeLists.txt too, so that a change of it causes a rebuild. */
#pragma once

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" EMBED_ROOT "/" path "\"\n"               \
            ".byte 0\n.popsection");                                                               \
    extern __attribute__((visibility("hidden"))) const char name[] /* NOLINT: a name */
