#include "job/toolchain.h"

#include "host/machine.h"
#include "input/template/quote.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *ability;
    const char *variable; /* which replaces the candidates */
    const char *candidates[3];
} compilers[] = {
    [WIRE__PROGRAM__KIND__C] = {"a C compiler", "CC", {"cc", "gcc", "clang"}},
    [WIRE__PROGRAM__KIND__LLVM_IR] = {"clang for its LLVM IR", "CLANG", {"clang"}},
};

static const struct {
    const char *name; /* as in LLVM's triples */
    unsigned machine;
    char word_size;
    char byte_order;
} architectures[] = {
    {"x86_64", EM_X86_64, ELFCLASS64, ELFDATA2LSB},
    {"i386", EM_386, ELFCLASS32, ELFDATA2LSB},
    {"aarch64", EM_AARCH64, ELFCLASS64, ELFDATA2LSB},
    {"armv7", EM_ARM, ELFCLASS32, ELFDATA2LSB},
    {"riscv64", EM_RISCV, ELFCLASS64, ELFDATA2LSB},
    {"powerpc64le", EM_PPC64, ELFCLASS64, ELFDATA2LSB},
    {"s390x", EM_S390, ELFCLASS64, ELFDATA2MSB},
};

/* This program's own ELF header, which the linker names. */
extern const char own_header[sizeof(Elf32_Ehdr)] __asm__("__ehdr_start");

bool toolchain_find(Wire__Program__Kind kind, struct words *command)
{
    const char *variable = getenv(compilers[kind].variable);
    struct words chosen = {0};
    struct error unusable;
    char *path = NULL;
    if (variable && *variable) {
        if (quote_split(variable, &chosen, &unusable) && chosen.count)
            path = machine_find_program(chosen.items[0]);
    } else {
        const char *const *names = compilers[kind].candidates;
        for (size_t i = 0; !path && i < COUNT_OF(compilers[kind].candidates) && names[i]; i++)
            path = machine_find_program(names[i]);
    }
    if (path)
        words_adopt(command, path);
    for (size_t i = 1; path && i < chosen.count; i++)
        words_add(command, chosen.items[i]);
    words_free(&chosen);
    return path;
}

static void add_once(struct words *abilities, char *ability)
{
    if (!words_contain(abilities, ability))
        words_add(abilities, ability);
    free(ability);
}

static char *ability_of(size_t architecture)
{
    return alloc_format("the %s architecture", architectures[architecture].name);
}

static char *ability_of_elf(const char *header)
{
    const unsigned char *field = (const unsigned char *)header + offsetof(Elf32_Ehdr, e_machine);
    const bool big_endian = header[EI_DATA] == ELFDATA2MSB;
    const unsigned machine = field[big_endian] | (unsigned)field[!big_endian] << 8;
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (architectures[i].machine == machine && architectures[i].word_size == header[EI_CLASS] &&
            architectures[i].byte_order == header[EI_DATA])
            return ability_of(i);
    return alloc_format("the architecture of ELF machine %u, class %d, data %d", machine,
                        header[EI_CLASS], header[EI_DATA]);
}

/* Clang would retarget such IR, though its layouts and calls are those of the first machine.
 * Bitcode spells the triple out too, in its string table. */
static void add_target(const char *ir, size_t size, struct words *abilities)
{
    static const char *const vendors[] = {"pc", "unknown", "ibm", "redhat", "suse", "alpine"};
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        for (size_t k = 0; k < COUNT_OF(vendors); k++) {
            char *triple = alloc_format("%s-%s-linux", architectures[i].name, vendors[k]);
            if (memmem(ir, size, triple, strlen(triple)))
                add_once(abilities, ability_of(i));
            free(triple);
        }
    }
}

void toolchain_list_needs(Wire__Program__Kind kind, const char *code, size_t size,
                          struct words *abilities)
{
    if (kind != WIRE__PROGRAM__KIND__EXECUTABLE)
        add_once(abilities, alloc_string(compilers[kind].ability));
    else if (size >= sizeof(Elf32_Ehdr) && memcmp(code, ELFMAG, SELFMAG) == 0)
        add_once(abilities, ability_of_elf(code));
    if (kind == WIRE__PROGRAM__KIND__LLVM_IR)
        add_target(code, size, abilities);
}

void toolchain_list_abilities(struct words *abilities)
{
    words_adopt(abilities, ability_of_elf(own_header));
    for (Wire__Program__Kind kind = WIRE__PROGRAM__KIND__C; kind < COUNT_OF(compilers); kind++) {
        struct words command = {0};
        if (toolchain_find(kind, &command))
            words_add(abilities, compilers[kind].ability);
        words_free(&command);
    }
}
