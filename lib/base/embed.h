/* Compiles a text file in as a string, so that an installed program needs no checkout. The Makefile must name
 * the file. */
#pragma once

#define EMBED(symbol, path)                                                                   \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char symbol[] __attribute__((visibility("hidden"))) /* NOLINT(bugprone-macro-parentheses) */
